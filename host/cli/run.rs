//! `winddown run`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use winddown::record::{Event, World, Writer};
use winddown::report::Terminal;
use winddown::scenario::{Guest, Scenario, Trigger};
use winddown::{Loader, Outcome, real};

use crate::flags::GuestFlags;
use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::{FAILED, console, signals};

/// How long the record may take to accept the last events.
const RECORD_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown run app.wasm --dir data::/data -- --its-own-flag
  winddown run app.wasm --send TERM@ready+50ms --grace 2s --record run.jsonl")]
pub struct Run {
    /// A .wasm or .wat file: a WASI preview 1 module or a WASI 0.2 component
    guest: PathBuf,

    /// The guest's arguments. Put `--` before any that begin with a dash
    args: Vec<String>,

    /// Send a signal: TERM@200ms, INT@ready, TERM@ready+50ms, KILL@fuel:5000
    #[arg(long, value_name = "SIG@WHEN")]
    send: Vec<Trigger>,

    /// Write every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    #[command(flatten)]
    settings: GuestFlags,

    #[command(flatten)]
    cache: CacheFlags,
}

impl Run {
    pub fn execute(self) -> Result<u8> {
        let signals = Forwarder::install().context("cannot listen for signals")?;
        let mut scenario = Scenario::from(Guest { args: self.args, ..Guest::new(self.guest) });
        scenario.guests.iter_mut().for_each(|guest| self.settings.apply(guest));
        scenario.send.extend(self.send);

        let outcome = run_real(&scenario, &self.cache.loader(), self.record, &signals)?;
        signals.mirror(&outcome);
        Ok(outcome.status)
    }
}

fn run_real(
    scenario: &Scenario,
    loader: &Loader,
    record: Option<PathBuf>,
    signals: &Forwarder,
) -> Result<Outcome> {
    let run = real::Run::new(scenario, loader)?;
    let mut audience = Audience::new(record, scenario, World::Real)?;
    let running = signals.start(run)?;
    if audience.record.is_some() {
        let control = running.control();
        // The record may be a pipe that nobody reads, and even then the run must end.
        std::thread::Builder::new().spawn(move || {
            control.wait_for_end();
            std::thread::sleep(RECORD_PATIENCE);
            console::error(&anyhow::anyhow!("the record is incomplete, as nothing is reading it"));
            console::flush();
            signals::exit(FAILED)
        })?;
    }
    let outcome = running.wait(|events| audience.see(events))?;
    audience.finish().map(|()| outcome)
}

/// The terminal and the record.
struct Audience {
    record: Option<(PathBuf, Writer<File>)>,
    failure: Option<anyhow::Error>,
}

impl Audience {
    fn new(record: Option<PathBuf>, scenario: &Scenario, world: World) -> Result<Self> {
        let create = |path: PathBuf| {
            let mut inputs =
                scenario.guests.iter().flat_map(|guest| [&guest.path].into_iter().chain(&guest.stdin));
            ensure!(
                !inputs.any(|input| is_same(input, &path)),
                "--record would overwrite the input {}",
                path.display()
            );
            let writer = File::create(&path).and_then(|file| Writer::new(file, world));
            writer.with_context(|| cannot_record(&path)).map(|writer| (path, writer))
        };
        Ok(Self { record: record.map(create).transpose()?, failure: None })
    }

    fn see(&mut self, events: &[Event]) {
        let text: String = events.iter().filter_map(|event| Terminal::Live.render(event)).collect();
        if !text.is_empty() {
            console::print(text);
        }
        // A record with a gap would mislead, so the first failure ends it. The guests carry on.
        if let Some((path, writer)) = &mut self.record
            && let Err(error) = writer.write(events)
        {
            self.failure = Some(anyhow::Error::new(error).context(cannot_record(path)));
            self.record = None;
        }
    }

    fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }
}

fn cannot_record(path: &Path) -> String {
    format!("cannot write the record {} (choose another with --record)", path.display())
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| a.is_file() && b.canonicalize().is_ok_and(|b| a == b))
}
