//! `winddown demo`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use winddown::Signal;
use winddown::course::{self, Changes, Classroom, Language, Lesson, Played, Version};
use winddown::record::Kind;
use winddown::report::{Plain, Terminal, Timeline};
use winddown::scenario::{Grace, Policy, Trigger};

use crate::console::{self, say};
use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::tidy::{self, Temporary};
use crate::{views, whole};

const HINTS: &str = "
Play one      winddown demo tour        (or its number, or `all`)
Change it     winddown demo four-steps --grace 50ms
Stop it live  winddown demo ctrl-c --live
Fix it        winddown demo mid-save --export my-fix
Without Rust  winddown demo mid-save --export my-fix --language python
";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown demo tour
  winddown demo four-steps --grace 50ms
  winddown demo ctrl-c --live
  winddown demo mid-save --export my-fix --language python
  winddown demo --html course")]
pub struct Demo {
    /// A lesson's name or number, or `all`. Without one, the lessons are listed
    lesson: Option<String>,

    /// Run the broken version in real time, with your own Ctrl-C as the signal
    #[arg(long, requires = "lesson", conflicts_with_all = ["export", "html"])]
    live: bool,
    /// With --live, run the fixed version
    #[arg(long, requires = "live")]
    fixed: bool,
    /// Write the lesson into this new or empty folder, as a project in which to fix the bug
    #[arg(long, value_name = "DIR", requires = "lesson", conflicts_with_all = ["html", "send", "grace", "policy"])]
    export: Option<PathBuf>,
    /// With --export: `rust`, or for the lessons that have them `python` or `javascript` [default: rust]
    #[arg(long, value_name = "NAME", requires = "export")]
    language: Option<Language>,
    /// Write the course, or one lesson, into this folder as offline pages
    #[arg(long, value_name = "DIR")]
    html: Option<PathBuf>,

    /// Send this in place of the lesson's own signals, as in KILL@300ms. Repeat it for several
    #[arg(long, value_name = "SIG@WHEN", help_heading = "Changing a lesson")]
    send: Vec<Trigger>,
    /// From the start of a drain to the kill, or `none` to wait for ever
    #[arg(long, value_name = "DURATION", help_heading = "Changing a lesson")]
    grace: Option<Grace>,
    /// Take the stop and restart rules of `docker`, `kubernetes`, `systemd`, `lambda` or `pm2`
    #[arg(long, value_name = "NAME", help_heading = "Changing a lesson")]
    policy: Option<Policy>,

    #[command(flatten)]
    cache: CacheFlags,
}

impl Demo {
    pub fn execute(self) -> Result<u8> {
        let signals = Forwarder::install().context("cannot listen for signals")?;
        let course = Lesson::all()?;
        let chosen = match self.lesson.as_deref() {
            None if self.html.is_none() => {
                say(&(course::contents(&course) + HINTS))?;
                return Ok(0);
            }
            None | Some("all") => &course,
            Some(name) => std::slice::from_ref(Lesson::find(&course, name)?),
        };
        match (chosen, &self.export, self.live) {
            ([lesson], Some(folder), _) => export(lesson, self.language.unwrap_or_default(), folder),
            ([lesson], None, true) => self.run_live(lesson, &signals),
            (_, None, false) => self.simulate(chosen),
            _ => bail!("--live and --export take one lesson; `winddown demo` lists them"),
        }
    }

    fn classroom(&self) -> Result<Classroom> {
        let changes = Changes { send: self.send.clone(), grace: self.grace, policy: self.policy };
        Ok(Classroom::new(self.cache.loader(), changes)?)
    }

    fn simulate(&self, lessons: &[Lesson]) -> Result<u8> {
        let _scratch = Temporary::scratch()?;
        let (classroom, mut taught) = (self.classroom()?, Vec::new());
        for lesson in lessons {
            let [broken, fixed] = Version::BOTH.map(|version| classroom.play(lesson, version));
            let runs = [broken?, fixed?];
            let gap = if taught.is_empty() { "" } else { "\n\n" };
            if self.html.is_none() && !say(&tidy::undisturbed(|| gap.to_owned() + &render(lesson, &runs)))? {
                return Ok(Signal::Pipe.status());
            }
            taught.push((lesson, runs));
        }
        if let Some(folder) = &self.html {
            write_pages(folder, &course::pages(&taught))?;
        }
        Ok(taught.iter().flat_map(|(_, runs)| runs).any(|played| !played.surprises.is_empty()).into())
    }

    fn run_live(&self, lesson: &Lesson, signals: &Forwarder) -> Result<u8> {
        let _scratch = Temporary::scratch()?;
        let version = if self.fixed { Version::Fixed } else { Version::Broken };
        let classroom = self.classroom()?;
        let run = classroom.live(lesson, version)?;
        if !say(&(lesson.render_opening() + &lesson.render_source(version)))? {
            return Ok(Signal::Pipe.status());
        }

        let (running, mut timeline) = (signals.start(run)?, Timeline::default());
        console::print("Press Ctrl-C to send INT. A second Ctrl-C sends KILL.\n\n".into());
        let outcome = running.wait(|events| {
            timeline.extend(events);
            let news = events.iter().filter(|event| !matches!(event.kind, Kind::RequestSent(_)));
            console::print(news.filter_map(|event| Terminal::Timeline.render(event)).collect());
        })?;
        console::flush();
        say(&format!("\n{}\n{}", timeline.render_lanes(), lesson.render_rule()))?;
        signals.mirror(&outcome);
        Ok(outcome.status)
    }
}

fn render(lesson: &Lesson, runs: &[Played; 2]) -> String {
    let runs = Version::BOTH
        .iter()
        .zip(runs)
        .map(|(version, played)| lesson.render_source(*version) + &played.render());
    lesson.render_opening() + &runs.collect::<String>() + &lesson.render_rule()
}

fn export(lesson: &Lesson, language: Language, folder: &Path) -> Result<u8> {
    lesson.ensure_written_in(language)?;
    whole::folder(folder, "--export", |draft| Ok(lesson.export(language, draft)?))?;
    say(&format!("The exercise is in {}\n", Plain(&folder.join("README.md").to_string_lossy())))?;
    Ok(0)
}

fn write_pages(folder: &Path, pages: &[(String, String)]) -> Result<()> {
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    pages.iter().try_for_each(|(name, _)| views::ensure_room_for_page(&folder.join(name)))?;
    pages.iter().try_for_each(|(name, page)| views::write_page(&folder.join(name), page))?;
    say(&format!("The course starts at {}\n", Plain(&folder.join("index.html").to_string_lossy())))?;
    Ok(())
}
