//! `winddown fuzz`.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;
use winddown::fuzz::{self, Finding, Kept, Options, Phase, Report, Shard};
use winddown::report::{PAGE_START, Plain};
use winddown::scenario::fuzz::{Allowance, Delivery, Family, Settings};
use winddown::scenario::{Scenario, Span, count};

use crate::flags::{Subject, apply};
use crate::junit::{self, Case, Verdict};
use crate::loading::CacheFlags;
use crate::progress::Meter;
use crate::signals::Forwarder;
use crate::{console, views};

const SUITE: &str = "fuzz";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown fuzz app.wasm --dir data::/data
  winddown fuzz app.wasm --dir data::/data --faults kill,power --durable /data --verify check.wasm
  winddown fuzz server.toml --executions 100000 --shard 2/4 --junit fuzz.xml")]
pub struct Fuzz {
    #[command(flatten)]
    budget: Budget,

    /// Do one of N parts of the work. I counts from 0 or from 1
    #[arg(long, value_name = "I/N", help_heading = "Campaign")]
    shard: Option<Shard>,
    /// Fail unless every single fault was covered
    #[arg(long, help_heading = "Campaign")]
    require_complete: bool,
    /// The folder for findings, made when there is one
    #[arg(long, value_name = "DIR", default_value = "findings", help_heading = "Campaign")]
    out: PathBuf,
    /// Write the result to this file, as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "Campaign")]
    junit: Option<PathBuf>,
    /// Write one offline page, with a map of point against fault and each finding's story
    #[arg(long, value_name = "FILE", help_heading = "Campaign")]
    html: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long, help_heading = "Campaign")]
    json: bool,

    #[command(flatten)]
    settings: FuzzFlags,

    #[command(flatten)]
    subject: Subject,

    #[command(flatten)]
    cache: CacheFlags,
}

/// How long a campaign, or the search for a finding that has moved, may run.
#[derive(clap::Args)]
pub struct Budget {
    /// Search for this long [default: 30s, unless --executions is given]
    #[arg(long, value_name = "DURATION", help_heading = "Campaign")]
    time: Option<Span>,
    /// Search for this many executions, which gives the same campaign on every machine
    #[arg(long, value_name = "N", value_parser = count::<u64>, help_heading = "Campaign")]
    executions: Option<u64>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs, help_heading = "Campaign")]
    jobs: Option<NonZeroUsize>,
}

/// Each job reserves gigabytes of address space, and the work in hand is bounded anyway.
fn jobs(text: &str) -> Result<NonZeroUsize> {
    count::<usize>(text).ok().filter(|jobs| *jobs <= 256).and_then(NonZeroUsize::new).context("use 1 to 256")
}

impl Budget {
    pub fn options(&self) -> Options {
        let default = Options::default();
        let time = self.time.map(|span| span.0).or(default.time.filter(|_| self.executions.is_none()));
        Options { time, executions: self.executions, jobs: self.jobs.unwrap_or(default.jobs), ..default }
    }
}

#[derive(clap::Args)]
struct FuzzFlags {
    /// The most faults in one story [default: 2]
    #[arg(long, value_name = "N", value_parser = count::<u32>, help_heading = "Campaign")]
    depth: Option<u32>,
    /// Try only these, of signal, kill, power, io, memory and freeze
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Campaign")]
    faults: Option<Vec<Family>>,

    /// Report findings of this kind, or only those about this path, without failing
    #[arg(long, value_name = "KIND[:PATH]", help_heading = "What the guest promises")]
    allow: Vec<Allowance>,
    /// Data here is safe from a power loss once success is reported: a reply, a line of output, or status 0
    #[arg(long, value_name = "PATH", help_heading = "What the guest promises")]
    durable: Vec<String>,
    /// Only output and replies that hold this text report success
    #[arg(long, value_name = "TEXT", help_heading = "What the guest promises")]
    success_line: Option<String>,
    /// This is a lock file, which two live guests never hold at once
    #[arg(long, value_name = "PATH", help_heading = "What the guest promises")]
    lock: Vec<String>,
    /// Lines of appended files are written `at-least-once`, `at-most-once`, `exactly-once` or
    /// `once-unless-killed` [default: at-least-once]
    #[arg(long, value_name = "GUARANTEE", help_heading = "What the guest promises")]
    delivery: Option<Delivery>,
    /// An argument with which the guest recovers, prints its state and exits. Repeat it for several
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "What the guest promises")]
    dump: Option<Vec<String>>,
    /// A guest that checks each disk that is left. It reads the dead guest's output as its stdin
    #[arg(long, value_name = "GUEST", help_heading = "What the guest promises")]
    verify: Option<PathBuf>,
    /// An argument for the verifier. Repeat it for several
    #[arg(long, value_name = "ARG", allow_hyphen_values = true, help_heading = "What the guest promises")]
    verify_args: Vec<String>,
}

impl FuzzFlags {
    fn apply(&self, settings: &mut Settings) {
        apply!(self => settings; replace depth faults success_line delivery dump verify; extend allow durable lock verify_args);
    }
}

impl Fuzz {
    pub fn execute(self) -> Result<u8> {
        let signals = Forwarder::install().context("cannot listen for signals")?;
        self.junit.iter().try_for_each(|path| junit::begin(path, SUITE))?;
        let mut scenario = self.subject.scenario()?;
        self.settings.apply(&mut scenario.fuzz);
        self.html.iter().try_for_each(|path| views::ensure_room_for_page(path))?;
        self.html.iter().for_each(|path| views::empty_earlier(path, PAGE_START));
        let options = Options { shard: self.shard.unwrap_or_default(), ..self.budget.options() };

        let mut meter = Meter::default();
        let (mut files, mut failure) = (Vec::new(), None);
        let report = fuzz::watch(&scenario, &self.cache.loader(), &options, |progress| {
            // A compile cannot be interrupted, so until it is over a signal has to end winddown.
            if progress.phase == Phase::Baseline {
                signals.defer(Some(options.interrupt.clone()));
            }
            // Each is saved as it is found, so that even a killed campaign keeps it.
            for finding in &progress.findings[files.len()..] {
                files.push(self.save(finding, &scenario, &mut failure));
            }
            meter.show(progress);
            ControlFlow::Continue(())
        });
        signals.defer(None);
        drop(meter);
        let report = report?;

        // Each is tried whatever became of the others, and last the one that can block.
        let incomplete = self.require_complete && !report.complete;
        let title = format!("Fuzzing {}", self.subject.file.file_name().unwrap_or_default().display());
        let written = [
            failure.map_or(Ok(()), Err),
            self.junit
                .iter()
                .try_for_each(|path| junit::write(path, SUITE, &self.cases(&report, incomplete))),
            self.html.iter().try_for_each(|path| views::write_page(path, &report.to_html(&title))),
            self.print(&report, &files),
        ];
        Result::from_iter(written).map(|()| (!report.passed() || incomplete).into())
    }

    /// A finding may have taken hours, so one that `--out` refuses goes to a new temporary folder.
    fn save(
        &self,
        finding: &Finding,
        scenario: &Scenario,
        failure: &mut Option<anyhow::Error>,
    ) -> Option<PathBuf> {
        let save_in = |folder: &Path| anyhow::Ok(Kept::new(finding, scenario)?.save(folder)?);
        let error = match save_in(&self.out) {
            Ok(file) => return Some(file),
            Err(error) => error,
        };
        let rescued = TempDir::with_prefix("winddown-finding-").ok().and_then(|folder| {
            let file = save_in(folder.path()).ok()?;
            Some(folder.keep().join(file.file_name()?))
        });
        let instead =
            rescued.as_ref().map(|file| format!(", so it is in {}", file.display())).unwrap_or_default();
        let out = self.out.display();
        *failure =
            Some(error.context(format!(
                "cannot keep a finding in {out}{instead} (choose another folder with --out)"
            )));
        rescued
    }

    fn print(&self, report: &Report, files: &[Option<PathBuf>]) -> Result<()> {
        let mut text = report.render_gaps();
        for (finding, file) in report.findings.iter().zip(files) {
            let replay = file.iter().map(|file| {
                format!("  Replay winddown replay {}\n", Plain(&quoted(&file.to_string_lossy())))
            });
            text.extend(["\n".into(), finding.render()].into_iter().chain(replay));
        }
        text = format!("{text}\n{}", report.render_summary()).trim_start().into();
        if self.require_complete && !report.complete {
            text += "It fails, as --require-complete was given.";
            text += if report.swept {
                " Write less between syncs, or leave power out of --faults.\n"
            } else {
                "\n"
            };
        }
        if self.json {
            console::print_now(&text);
            return console::say(&format!("{:#}\n", json(report, files))).map(drop);
        }
        let said = console::say(&text);
        if files.contains(&None) && !matches!(said, Ok(true)) {
            // It is all that is left of a finding with no file.
            console::print_now(&text);
        }
        said.map(drop)
    }

    fn cases(&self, report: &Report, incomplete: bool) -> Vec<Case> {
        let name = self.subject.file.display();
        let result = if report.inconclusive {
            Verdict::Failed("it ended before it could reach a conclusion".into())
        } else if incomplete {
            Verdict::Failed("not every single fault was covered".into())
        } else {
            Verdict::Passed(String::new())
        };
        let case = |finding: &Finding| Case {
            name: format!("{name}: {}: {}", finding.kind, Plain(&finding.message)),
            time: Duration::ZERO,
            result: if finding.allowed {
                Verdict::Passed(String::new())
            } else {
                Verdict::Failed(finding.render())
            },
        };
        [Case { name: format!("{name}: campaign"), time: report.time, result }]
            .into_iter()
            .chain(report.findings.iter().map(case))
            .collect()
    }
}

/// As a shell needs it, to be pasted.
fn quoted(word: &str) -> String {
    match word.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn json(report: &Report, files: &[Option<PathBuf>]) -> serde_json::Value {
    let finding = |(finding, file): (&Finding, &Option<PathBuf>)| {
        let faults = finding.faults.iter().map(|fault| serde_json::json!({ "guest": fault.guest, "life": fault.life, "send": fault.send, "place": fault.place }));
        serde_json::json!({
            "kind": finding.kind,
            "file": file.as_ref().map(|file| file.to_string_lossy()),
            "allowed": finding.allowed,
            "message": finding.message,
            "path": finding.path,
            "faults": faults.collect::<Vec<_>>(),
        })
    };
    serde_json::json!({
        "executions": report.executions,
        "seconds": report.time.as_secs_f64(),
        "complete": report.complete,
        "inconclusive": report.inconclusive,
        "swept": report.swept,
        "sampled": report.sampled,
        "findings": report.findings.iter().zip(files).map(finding).collect::<Vec<_>>(),
        "gaps": report.gaps.iter().map(|gap| format!("{} {}", gap.what, gap.remedy)).collect::<Vec<_>>(),
        "advice": report.advice,
        "never_held": report.never_held,
    })
}
