//! `winddown run`.

use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use winddown::record::{Cause, World};
use winddown::report::Terminal;
use winddown::scenario::Scenario;
use winddown::sim::{Plan, Simulator};
use winddown::{Outcome, Signal, real};

use crate::audience::{self, Audience, RECORD_PATIENCE, RECORD_START};
use crate::flags::Subject;
use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::{FAILED, console, signals, views, whole};

/// Limits that a real run would not keep.
const ONLY_SIMULATED: [&str; 3] = ["max_disk", "horizon", "horizon_fuel"];

#[derive(clap::Args)]
#[command(
    mut_args = |flag| if ONLY_SIMULATED.contains(&flag.get_id().as_str()) { flag.requires("sim") } else { flag },
    after_help = "Examples:
  winddown run app.wasm --dir data::/data -- --its-own-flag
  winddown run app.wasm --send TERM@ready+50ms --grace 2s --record run.jsonl
  winddown run app.wasm --sim --dir data::/data --send POWER@call:12 --export-disk crashed"
)]
pub struct Run {
    /// Run on a simulated clock, disk and network
    #[arg(long)]
    sim: bool,

    /// Write every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    #[command(flatten)]
    subject: Subject,

    /// Copy the simulated disk, as the run leaves it, into this new or empty folder
    #[arg(long, value_name = "DIR", requires = "sim", help_heading = "Simulation")]
    export_disk: Option<PathBuf>,

    #[command(flatten)]
    cache: CacheFlags,
}

impl Run {
    pub fn execute(self) -> Result<u8> {
        let signals = Forwarder::install().context("cannot listen for signals")?;
        let scenario = self.subject.scenario()?;
        if let Some(record) = &self.record {
            audience::ensure_no_input(record, &self.subject.file, &scenario)?;
            views::empty_earlier(record, RECORD_START);
        }
        let outcome = if self.sim { self.simulate(&scenario)? } else { self.run(&scenario, &signals)? };
        signals.mirror(&outcome);
        Ok(outcome.status)
    }

    fn audience(&self, scenario: &Scenario, world: World) -> Result<Audience> {
        Audience::new(self.record.as_deref(), &self.subject.file, scenario, world)
    }

    fn run(&self, scenario: &Scenario, signals: &Forwarder) -> Result<Outcome> {
        let run = real::Run::new(scenario, &self.cache.loader())?;
        let mut audience = self.audience(scenario, World::Real)?;
        let running = signals.start(run)?;
        if self.record.is_some() {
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

    fn simulate(&self, scenario: &Scenario) -> Result<Outcome> {
        self.export_disk.iter().try_for_each(|folder| whole::ensure_free(folder, "--export-disk"))?;
        let (simulator, plan) = (Simulator::new(scenario, &self.cache.loader())?, Plan::default());
        let mut audience = self.audience(scenario, World::Simulated { seed: scenario.seed })?;
        // The execution cannot be told that its output failed, or it would no longer repeat.
        let execution = simulator.execute(&plan, |events| match audience.replay(events) {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::BrokenPipe => signals::exit(Signal::Pipe.status()),
            Err(error) => {
                console::error(&anyhow::Error::new(error).context("cannot write the guest's output"));
                console::flush();
                signals::exit(FAILED)
            }
        })?;

        if matches!(execution.outcome.cause, Cause::Exit { code: 1.. } | Cause::Trap(_)) {
            let denials = simulator.ungranted_paths(&plan)?;
            denials.iter().filter_map(|denial| Terminal::Live.render(denial)).for_each(console::print);
        }
        for trigger in &execution.outcome.unsent {
            console::print(format!("winddown: {}\n", console::unsent(trigger)));
        }
        if let Some(folder) = &self.export_disk {
            whole::folder(folder, "--export-disk", |draft| Ok(simulator.export(&execution.disk, draft)?))?;
        }
        audience.finish().map(|()| execution.outcome)
    }
}
