//! The simulated world: a virtual clock, disk and network under unmodified guests.
//!
//! An execution is a pure function of the guests, the scenario and a [`Plan`]. Nothing that a guest
//! does reaches the real disk, network or clock.
//!
//! ```
//! use winddown::scenario::{Guest, Scenario};
//! use winddown::sim::{Plan, Simulator};
//!
//! let scenario = Scenario::from(Guest::new("guests/prebuilt/drain.wasm"));
//! let simulator = Simulator::new(&scenario, &winddown::Loader::default())?;
//!
//! let mut events = Vec::new();
//! let plan = Plan::default().send("TERM@1h".parse()?);
//! let execution = simulator.execute(&plan, |batch| events.extend_from_slice(batch))?;
//! assert_eq!(execution.outcome.status, 0);
//! assert!(events.last().is_some_and(|event| event.at.as_secs() == 3600));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod advice;
mod closing;
pub(crate) mod disk;
mod engine;
pub(crate) mod folders;
mod machine;
pub(crate) mod net;
mod peers;
pub(crate) mod rerun;
mod scheduler;
pub(crate) mod trace;
mod wasi;

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub(crate) use self::closing::Closing;
pub use self::disk::{Disk, Fingerprint, FolderError};
use self::folders::{Grant, Seeded};
use self::scheduler::Scheduler;
use self::trace::Trace;
pub(crate) use self::wasi::Sim;
use crate::guest::{Program, Provisions, Source};
use crate::lifecycle::GuestId;
use crate::record::Event;
use crate::scenario::{Guest, Scenario, Trigger};
use crate::{Error, Loader, Outcome};

/// A scenario that is compiled and seeded, and can be executed any number of times.
pub struct Simulator {
    scenario: Scenario,
    guests: Vec<Arc<Prepared>>,
    seeded: Seeded,
}

/// All that a life of one guest starts from.
#[derive(Clone)]
struct Prepared {
    settings: Guest,
    provisions: Arc<Provisions>,
    grants: Vec<Grant>,
    program: Arc<Program<Sim>>,
}

/// What one execution adds to its scenario.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    seed: Option<u64>,
    faults: Vec<(Option<GuestId>, Trigger)>,
}

impl Plan {
    /// Uses this seed in place of the scenario's.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Adds a signal or fault for the whole run. Fuel and calls are those of the first guest.
    #[must_use]
    pub fn send(mut self, trigger: Trigger) -> Self {
        self.faults.push((None, trigger));
        self
    }

    /// Adds a signal or fault for the guest at this position in the scenario.
    #[must_use]
    pub fn send_to(mut self, guest: usize, trigger: Trigger) -> Self {
        self.faults.push((Some(guest), trigger));
        self
    }
}

/// What an execution left.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution {
    /// How it ended.
    pub outcome: Outcome,
    /// The disk at the end.
    pub disk: Disk,
    /// How many host calls its guests made.
    pub calls: u64,
}

/// Where an execution starts, when it follows others.
pub(crate) struct Setup {
    pub(crate) disk: Disk,
    /// These make its date later and its randomness fresh.
    pub(crate) earlier_time: Duration,
    pub(crate) earlier_lives: u32,
    pub(crate) closing: Option<Closing>,
    pub(crate) traced: bool,
    /// Standard input in place of the guests' own, and more variables for them.
    pub(crate) input: Option<(Bytes, Vec<(String, String)>)>,
}

impl Setup {
    pub(crate) fn on(disk: Disk) -> Self {
        Self {
            disk,
            earlier_time: Duration::ZERO,
            earlier_lives: 0,
            closing: None,
            traced: false,
            input: None,
        }
    }
}

/// What only the fuzzer needs to know of an execution.
pub(crate) struct Inspection {
    pub(crate) trace: Trace,
    pub(crate) before_power_loss: Option<Disk>,
    pub(crate) fuel: u64,
    pub(crate) overran: bool,
}

impl Simulator {
    /// Checks the scenario, loads its guests and copies its folders in.
    ///
    /// Events carry backtraces and origins. Executions may run on any number of threads.
    pub fn new(scenario: &Scenario, loader: &Loader) -> Result<Self, Error> {
        Self::build(scenario, loader, None)
    }

    /// As [`Self::new`], for many executions, of which at most `jobs` run at once.
    ///
    /// Instances are pooled and no stacks are captured, which is several times faster. Executions are
    /// otherwise the same.
    pub fn bulk(scenario: &Scenario, loader: &Loader, jobs: NonZeroUsize) -> Result<Self, Error> {
        Self::build(scenario, loader, Some(jobs))
    }

    fn build(scenario: &Scenario, loader: &Loader, jobs: Option<NonZeroUsize>) -> Result<Self, Error> {
        scenario.validate()?;
        Self::assemble(scenario, Seeded::import, loader, jobs)
    }

    /// The same, capturing stacks.
    pub(crate) fn with_backtraces(&self, loader: &Loader) -> Result<Self, Error> {
        Self::assemble(&self.scenario, |_| Ok(self.seeded.clone()), loader, None)
    }

    /// Another guest, alone on the same disk, with the folders of the first.
    pub(crate) fn with_only(
        &self,
        guest: Guest,
        loader: &Loader,
        jobs: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        let scenario =
            Scenario { guests: vec![guest], send: Vec::new(), clients: Vec::new(), ..self.scenario.clone() };
        Self::assemble(&scenario, |_| Ok(self.seeded.clone()), loader, jobs)
    }

    fn assemble(
        scenario: &Scenario,
        seed: impl FnOnce(&Scenario) -> Result<Seeded, Error>,
        loader: &Loader,
        jobs: Option<NonZeroUsize>,
    ) -> Result<Self, Error> {
        let provisions: Vec<_> = scenario.guests.iter().map(Provisions::gather).collect::<Result<_, _>>()?;
        let seeded = seed(scenario)?;
        let link = || -> Result<_, Error> {
            let sources = Source::read_all(&scenario.guests, loader)?;
            Ok(Program::link_all(&sources, &engine::new(&sources, jobs)?, loader, wasi::define)?)
        };
        // A pool has room for only one simulator's jobs, so it cannot be shared.
        let programs = if jobs.is_some() { link() } else { loader.reuse(&scenario.guests, link) }?;
        let parts = scenario.guests.iter().cloned().zip(provisions).zip(seeded.grants.clone()).zip(programs);
        let prepare = |(((settings, provisions), grants), program)| {
            Arc::new(Prepared { settings, provisions: Arc::new(provisions), grants, program })
        };
        Ok(Self { scenario: scenario.clone(), guests: parts.map(prepare).collect(), seeded })
    }

    /// Runs the scenario to its end, passing its events to `observer`. Guests' output is among them.
    pub fn execute(&self, plan: &Plan, mut observer: impl FnMut(&[Event])) -> Result<Execution, Error> {
        if let Some(guest) =
            plan.faults.iter().filter_map(|(guest, _)| *guest).find(|guest| *guest >= self.guests.len())
        {
            return Err(crate::scenario::InvalidSetting(format!(
                "the plan names guest {guest}, and there is none"
            ))
            .into());
        }
        let observe = |events: &mut Vec<Event>| {
            if !events.is_empty() {
                observer(events);
            }
            Ok(())
        };
        self.inspect(Setup::on(self.seeded.disk.clone()), plan, observe).map(|(execution, _)| execution)
    }

    /// `observer` is called at every turn, even of a guest that only spins. It may take the events, or end it all.
    pub(crate) fn inspect(
        &self,
        mut setup: Setup,
        plan: &Plan,
        observer: impl FnMut(&mut Vec<Event>) -> Result<(), Error>,
    ) -> Result<(Execution, Inspection), Error> {
        let given = setup.input.take().map(|(stdin, variables)| {
            let give = |guest: &Arc<Prepared>| {
                let mut provisions = Provisions::clone(&guest.provisions);
                provisions.stdin = Some(stdin.clone());
                provisions.environment.extend_from_slice(&variables);
                Arc::new(Prepared { provisions: Arc::new(provisions), ..Prepared::clone(guest) })
            };
            self.guests.iter().map(give).collect::<Vec<_>>()
        });
        Scheduler::new(self, given.as_ref().unwrap_or(&self.guests), setup, plan)?.run(observer)
    }

    pub(crate) fn is_preview_1(&self, guest: GuestId) -> bool {
        self.guests[guest].program.is_preview_1()
    }

    pub(crate) fn seeded(&self) -> &Seeded {
        &self.seeded
    }

    /// What a file on `disk` holds, by the path of the first guest that has it in a granted folder.
    pub fn read_file(&self, disk: &Disk, path: &str) -> Option<Vec<u8>> {
        let (root, relative) = (0..self.guests.len()).find_map(|guest| self.seeded.locate(guest, path))?;
        disk.read_file(root, relative).ok()
    }

    /// Copies each granted folder of `disk` into a new or empty real folder, under the name that it has on the host.
    pub fn export(&self, disk: &Disk, destination: &Path) -> Result<(), FolderError> {
        self.seeded.export(disk, destination)
    }
}
