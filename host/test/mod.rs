//! Playing a scenario and checking its [expectations](crate::scenario::expect).
//!
//! ```
//! use winddown::scenario::Scenario;
//!
//! let scenario = Scenario::load("examples/scenarios/drain.toml")?;
//! let tested = winddown::test::simulated(&scenario, &winddown::Loader::default())?;
//! assert_eq!(tested.failures, []);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod judge;
mod order;

use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use self::judge::Judge;
use crate::record::Event;
use crate::scenario::{Scenario, Span, Trigger};
use crate::sim::folders::Seeded;
use crate::sim::{Plan, Simulator};
use crate::{Error, Loader, real};

/// How a scenario fared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tested {
    /// It passed if there are none.
    pub failures: Vec<Failure>,
    /// The signals and faults whose moment never came, and which so were not tested.
    pub unsent: Vec<Trigger>,
}

/// An expectation that was not met.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// What it was about, such as `server's status`.
    pub subject: String,
    /// What should have been.
    pub expected: String,
    /// What was.
    pub actual: String,
    /// Whether those are two versions of a text, best shown as a diff.
    pub is_text: bool,
}

impl Failure {
    pub(crate) fn new(subject: impl Into<String>, expected: impl ToString, actual: impl ToString) -> Self {
        Self {
            subject: subject.into(),
            expected: expected.to_string(),
            actual: actual.to_string(),
            is_text: false,
        }
    }
}

/// Plays the scenario in the simulator, and holds it to its expectations.
pub fn simulated(scenario: &Scenario, loader: &Loader) -> Result<Tested, Error> {
    watch(scenario, loader, |_| {})
}

/// As [`simulated`], passing the events to `observer` too.
pub fn watch(
    scenario: &Scenario,
    loader: &Loader,
    mut observer: impl FnMut(&[Event]),
) -> Result<Tested, Error> {
    let (simulator, mut judge) = (Simulator::new(scenario, loader)?, Judge::new(scenario));
    let execution = simulator.execute(&Plan::default(), |events| {
        judge.see(events);
        observer(events)
    })?;
    Ok(judge.verdict(&execution.outcome, simulator.seeded(), &execution.disk))
}

/// Plays the scenario in the real world, and holds it to its expectations.
///
/// The guests get copies of their folders and locks of their own, so a test leaves nothing behind. If
/// they outlast `timeout` they are killed, and that is a failure.
pub fn real(scenario: &Scenario, loader: &Loader, timeout: Duration) -> Result<Tested, Error> {
    let scratch = tempfile::tempdir().map_err(Error::host)?;
    let scenario = &in_scratch(scenario, scratch.path())?;
    let running = real::Run::new(scenario, loader)?.capture_output().start()?;

    let (mut judge, control, (finished, watch)) =
        (Judge::new(scenario), running.control(), mpsc::channel::<()>());
    let timer = std::thread::Builder::new().spawn(move || {
        let timed_out = watch.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout);
        control.abort();
        timed_out
    });
    let timer = timer.map_err(Error::host)?;
    let outcome = running.wait(|events| judge.see(events));
    drop(finished);

    let overrun = timer
        .join()
        .unwrap_or(false)
        .then(|| Failure::new("the run", format!("an end within {}", Span(timeout)), "none"));
    // Reading every folder back is only worth it if a file is asked about.
    let asks_about_files = scenario.guests.iter().any(|guest| !guest.expect.files.is_empty());
    let left =
        if asks_about_files { Seeded::import(scenario) } else { Seeded::import(&Scenario::default()) }?;
    let mut tested = judge.verdict(&outcome?, &left, &left.disk);
    tested.failures.splice(..0, overrun);
    Ok(tested)
}

/// The scenario with its folders copied into `scratch`.
fn in_scratch(scenario: &Scenario, scratch: &Path) -> Result<Scenario, Error> {
    let (seeded, folders) = (Seeded::import(scenario)?, scratch.join("folders"));
    std::fs::create_dir(&folders).map_err(Error::host)?;
    seeded.export(&seeded.disk, &folders)?;
    let mut scenario = Scenario { lock_dir: Some(scratch.join("locks")), ..scenario.clone() };
    for dir in
        scenario.guests.iter_mut().flat_map(|guest| guest.dir.iter_mut().chain(&mut guest.read_only_dir))
    {
        dir.host = folders.join(seeded.exported_path(dir)?);
    }
    Ok(scenario)
}
