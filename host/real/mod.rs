//! The real world: the host's own clock, disk, network and standard streams.
//!
//! Each life has a thread and a small tokio runtime to itself. The OS then shares the cores out, most
//! file operations run inline, and dropping the runtime is an exact reaping.

mod crowd;
mod driver;
mod life;
pub(crate) mod outlet;
pub(crate) mod peers;
pub(crate) mod tickets;
mod turns;
pub(crate) mod wasi;

use std::sync::Arc;

use wasmtime::Engine;

use self::crowd::Crowd;
use self::driver::Driver;
pub(crate) use self::driver::TICK;
pub(crate) use self::life::LAST_WRITE;
use self::life::Launcher;
use self::outlet::Outlets;
pub use self::peers::PeerError;
use self::tickets::Tickets;
use crate::guest::{Program, Provisions, Source, engine_config};
use crate::lifecycle::Supervisor;
use crate::record::Event;
use crate::scenario::{Scenario, Stimulus, When};
use crate::{Error, Loader, Outcome, Signal};

/// A scenario that is compiled, linked and ready to start.
///
/// Its guests write to this process's standard output and error. A lone guest with no `stdin` file
/// reads this process's standard input.
pub struct Run {
    engine: Engine,
    supervisor: Supervisor,
    launchers: Vec<Launcher>,
    crowd: Option<Crowd>,
    tickets: Tickets,
}

impl Run {
    /// Checks the scenario and loads its guests. Nothing runs yet.
    pub fn new(scenario: &Scenario, loader: &Loader) -> Result<Self, Error> {
        scenario.validate()?;
        if let Some(trigger) = scenario.triggers().find(|trigger| trigger.needs_simulation()) {
            return Err(Error::NeedsSimulation(*trigger));
        }
        // Counting fuel slows a guest, so it is only done when something depends on it.
        let metered = scenario.guests.iter().any(|guest| guest.drain_fuel.is_some())
            || scenario.triggers().any(|trigger| matches!(trigger.when, When::Fuel(_)));
        let engine = Engine::new(engine_config().epoch_interruption(true).consume_fuel(metered))
            .map_err(Error::Host)?;

        let provisions: Vec<_> = scenario.guests.iter().map(Provisions::gather).collect::<Result<_, _>>()?;
        let programs =
            Program::link_all(&Source::read_all(&scenario.guests, loader)?, &engine, loader, wasi::define)?;
        let outlets = Outlets::open().map_err(Error::host)?;
        let makers = scenario.has_many_lives().then(Arc::default);
        let launcher = |((settings, provisions), program): ((&crate::scenario::Guest, _), _)| Launcher {
            settings: settings.clone(),
            provisions: Arc::new(provisions),
            makers: makers.clone(),
            program,
            outlets: Some(outlets.clone()),
            inherits_stdin: scenario.guests.len() == 1,
        };
        let launchers = scenario.guests.iter().zip(provisions).zip(programs).map(launcher).collect();
        Ok(Self {
            engine,
            supervisor: Supervisor::new(scenario, &[], metered),
            launchers,
            crowd: Crowd::gather(scenario)?,
            tickets: Tickets::new(scenario.lock_dir.clone()),
        })
    }

    /// Keeps the guests off this process's standard streams. Their output becomes [events](crate::record::Kind::Output).
    #[must_use]
    pub fn capture_output(mut self) -> Self {
        for launcher in &mut self.launchers {
            (launcher.outlets, launcher.inherits_stdin) = (None, false);
        }
        self
    }

    /// Starts the clock and the guests.
    pub fn start(self) -> Result<Running, Error> {
        Driver::start(self).map(|driver| Running { driver })
    }
}

/// A run in progress. Dropping it kills its guests.
pub struct Running {
    driver: Arc<Driver>,
}

impl Running {
    /// A way to signal the run from another thread.
    pub fn control(&self) -> Control {
        Control { driver: self.driver.clone() }
    }

    /// Passes events to `observer` as they happen, until every guest has ended for good.
    ///
    /// An observer that falls far behind holds up guests that make events, but never a signal or a kill.
    pub fn wait(self, mut observer: impl FnMut(&[Event])) -> Result<Outcome, Error> {
        let mut events = Vec::new();
        while self.driver.next_events(&mut events) {
            observer(&events);
        }
        self.driver.outcome()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

/// Signals a run in progress. It does nothing once the run is over.
#[derive(Clone)]
pub struct Control {
    driver: Arc<Driver>,
}

impl Control {
    /// Sends `signal` to every guest. TERM, INT and QUIT stop the run: they reach guests in the reverse of
    /// their start order, and none is restarted.
    pub fn signal(&self, signal: Signal) {
        self.driver.apply(Stimulus::Signal(signal));
    }

    /// Stops the run with each guest's own `stop-signal`.
    pub fn stop(&self) {
        self.driver.apply(Stimulus::Stop);
    }

    /// Kills every guest, and restarts none.
    pub fn abort(&self) {
        self.driver.abort();
    }

    /// Blocks until every guest has ended for good, whatever the observer is doing.
    pub fn wait_for_end(&self) -> Outcome {
        self.driver.wait_for_end()
    }
}
