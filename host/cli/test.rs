//! `winddown test`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::Instant;

use anstyle::AnsiColor;
use anyhow::{Context, Result, ensure};
use winddown::fuzz::{Kept, Options, Replayed};
use winddown::report::Plain;
use winddown::scenario::{Scenario, Span};
use winddown::test::{Failure, Tested};
use winddown::{Loader, Signal, test};

use crate::flags::Overrides;
use crate::junit::{self, Case, Verdict};
use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::tidy::{self, Temporary};
use crate::{FAILED, console, replay, signals};

const SUITE: &str = "scenarios";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown test scenarios/
  winddown test drain.toml --real --junit results.xml")]
pub struct Test {
    /// Scenario files and kept findings, or folders in which to find them
    #[arg(value_name = "SCENARIO", required = true)]
    scenarios: Vec<PathBuf>,

    /// Play them in the real world, on copies of their folders
    #[arg(long)]
    real: bool,

    /// Fail a real run that takes longer than this
    #[arg(long, value_name = "DURATION", default_value = "1m", requires = "real")]
    timeout: Span,

    /// How many to play at once [default: one for each core, or 1 with --real, since ports may clash]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,

    #[command(flatten)]
    overrides: Overrides,

    #[command(flatten)]
    cache: CacheFlags,
}

enum Subject {
    Scenario(Scenario),
    /// It passes once its bug is gone, or if that was allowed.
    Finding(Kept),
}

impl Test {
    pub fn execute(self) -> Result<u8> {
        // With no run to forward them to, signals simply end winddown, even as a container's first process.
        Forwarder::install().context("cannot listen for signals")?;
        self.junit.iter().try_for_each(|path| junit::begin(path, SUITE))?;
        let _scratch = self.real.then(Temporary::scratch).transpose()?;
        let began = Instant::now();
        let mut files = Vec::new();
        self.scenarios.iter().try_for_each(|path| find(path, &mut files))?;
        // All are read first, so that a typing mistake is refused before anything runs.
        let load = |file: &PathBuf| Ok((file.display().to_string(), self.load(file)?));
        let scenarios: Vec<_> = files.iter().map(load).collect::<Result<_>>()?;

        let mut left = scenarios.len();
        let cases = self.play_all(&scenarios, |case| {
            left -= 1;
            // A failure to write is told once, with the summary.
            let is_read = console::say(&tidy::undisturbed(|| describe(case))).unwrap_or(true);
            if !is_read && left > 0 && self.junit.is_none() {
                tidy::before_dying();
                signals::exit(Signal::Pipe.status());
            }
        });
        let count = |is: fn(&Verdict) -> bool| cases.iter().filter(|case| is(&case.result)).count();
        let passed = count(|result| matches!(result, Verdict::Passed(_)));
        self.junit.iter().try_for_each(|path| junit::write(path, SUITE, &cases))?;
        console::say(&format!(
            "\n{passed} passed, {} failed, in {:.2?}\n",
            cases.len() - passed,
            began.elapsed()
        ))?;
        Ok(if count(|result| matches!(result, Verdict::Broken(_))) > 0 {
            FAILED
        } else {
            (passed < cases.len()).into()
        })
    }

    fn load(&self, file: &Path) -> Result<Subject> {
        Ok(match replay::is_finding(file) {
            true => Subject::Finding(replay::load(file)?),
            false => Subject::Scenario(self.overrides.applied_to(Scenario::load(file)?)),
        })
    }

    /// Plays the scenarios in parallel, and shows each result as soon as all before it are shown.
    fn play_all(&self, scenarios: &[(String, Subject)], mut show: impl FnMut(&Case)) -> Vec<Case> {
        let cores = thread::available_parallelism().ok().filter(|_| !self.real);
        let jobs = self.jobs.or(cores).map_or(1, NonZeroUsize::get).min(scenarios.len());
        let (loader, next) = (self.cache.loader().remembering(), AtomicUsize::new(0));
        let (sender, results) = mpsc::channel();
        thread::scope(|scope| {
            for sender in std::iter::repeat_n(sender, jobs) {
                let claimed = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                let mut claimed = claimed.map_while(|index| Some((index, scenarios.get(index)?)));
                let loader = &loader;
                scope.spawn(move || {
                    claimed.try_for_each(|(index, (name, scenario))| {
                        sender.send((index, self.play(name, scenario, loader)))
                    })
                });
            }
            let (mut cases, mut early) = (Vec::new(), BTreeMap::new());
            for (index, case) in results {
                early.insert(index, case);
                while let Some(case) = early.remove(&cases.len()) {
                    show(&case);
                    cases.push(case);
                }
            }
            cases
        })
    }

    fn play(&self, name: &str, subject: &Subject, loader: &Loader) -> Case {
        let began = Instant::now();
        let result = match subject {
            Subject::Scenario(scenario) if self.real => {
                test::real(scenario, loader, self.timeout.0).map(of_scenario)
            }
            Subject::Scenario(scenario) => test::simulated(scenario, loader).map(of_scenario),
            Subject::Finding(kept) => {
                kept.replay(loader, &Options::default()).map(|replayed| of_finding(kept, &replayed))
            }
        };
        let result = result.unwrap_or_else(|error| Verdict::Broken(console::explain(&error.into())));
        Case { name: name.into(), time: began.elapsed(), result }
    }
}

fn of_scenario(Tested { failures, unsent, .. }: Tested) -> Verdict {
    let notes = unsent.iter().map(|trigger| format!("note: {}\n", console::unsent(trigger)));
    let story = failures.iter().map(Failure::render).chain(notes).collect();
    if failures.is_empty() { Verdict::Passed(story) } else { Verdict::Failed(story) }
}

fn of_finding(kept: &Kept, replayed: &Replayed) -> Verdict {
    if replayed.is_gone() {
        Verdict::Passed(String::new())
    } else if kept.allowed && replayed.finding.is_some() {
        Verdict::Passed(format!("note: the {} is still there, and its campaign allowed it\n", kept.kind))
    } else {
        Verdict::Failed(replay::verdict(kept, replayed))
    }
}

fn describe(case: &Case) -> String {
    let (word, colour, story) = match &case.result {
        Verdict::Passed(notes) => ("pass", AnsiColor::Green, notes.as_str()),
        Verdict::Failed(story) => ("FAIL", AnsiColor::Red, story.as_str()),
        Verdict::Broken(reason) => ("ERROR", AnsiColor::Red, reason.as_str()),
    };
    let (style, story) = (colour.on_default().bold(), story.lines().map(|line| format!("      {line}\n")));
    [format!("{style}{word:<5}{style:#} {}\n", Plain(&case.name))].into_iter().chain(story).collect()
}

/// Adds a file, or every scenario under a folder. A folder with none would pass by testing nothing, so it is refused.
fn find(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let before = files.len();
    if path.is_dir() {
        search(path, files)?
    } else {
        files.push(path.into())
    }
    ensure!(
        files.len() > before,
        "there is no .toml scenario or finding in {}; give a folder that has one",
        path.display()
    );
    Ok(())
}

fn search(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries.into_iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            search(&path, files)?;
        } else if replay::is_finding(&path) || (crate::flags::is_scenario(&path) && could_be_scenario(&path))
        {
            files.push(path);
        }
    }
    Ok(())
}

/// Folders also hold a guest's manifest and data. Only TOML that plainly has none of a scenario's tables is passed over.
fn could_be_scenario(path: &Path) -> bool {
    let table = std::fs::read_to_string(path).ok().and_then(|text| text.parse::<toml::Table>().ok());
    table.is_none_or(|table| {
        table.contains_key("expect") || table.contains_key("guest") || table.values().any(has_guest_path)
    })
}

/// Catches a misspelt `[[guest]]`, which must be refused and not passed over.
fn has_guest_path(value: &toml::Value) -> bool {
    let path = value.get(0).unwrap_or(value).get("path").and_then(toml::Value::as_str);
    path.is_some_and(|path| path.ends_with(".wasm") || path.ends_with(".wat"))
}
