//! One life on its own thread, from instantiation to reaping.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::Duration;

use wasmtime::{Store, UpdateDeadline};

use super::driver::Driver;
use super::outlet::Outlets;
use super::turns::Streak;
use super::wasi::{Access, Real};
use crate::Error;
use crate::guest::{Makers, Neighbours, Program, Provisions, Run, State, Vitals};
use crate::lifecycle::{GuestId, Remains};
use crate::record::Cause;
use crate::scenario::Guest;

/// How long a killed guest's last write may take to reach a reader that is still reading.
pub(crate) const LAST_WRITE: Duration = Duration::from_millis(100);

/// All that it takes to start a life of one guest.
pub(super) struct Launcher {
    pub(super) settings: Guest,
    pub(super) provisions: Arc<Provisions>,
    pub(super) makers: Option<Arc<Makers>>,
    pub(super) program: Arc<Program<Real>>,
    /// `None` if output is captured as events.
    pub(super) outlets: Option<Outlets>,
    pub(super) inherits_stdin: bool,
}

/// Reaches a life from other threads.
pub(super) struct Remote {
    pub(super) vitals: Arc<Vitals>,
    waker: OnceLock<Waker>,
}

impl Remote {
    pub(super) fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// A guest that is computing also needs the epoch to move before it notices.
    pub(super) fn kill(&self) {
        self.vitals.kill();
        self.wake();
    }
}

impl Launcher {
    pub(super) fn new_remote(&self, name: Arc<str>, life: u32) -> Remote {
        let neighbours = Neighbours::new(name, life, self.provisions.clone(), self.makers.clone());
        Remote { vitals: self.program.new_vitals(neighbours), waker: OnceLock::new() }
    }

    /// Returns once the life has ended and all that it held is closed.
    pub(super) fn live(&self, guest: GuestId, driver: &Arc<Driver>, remote: &Remote) -> Result<(), Error> {
        // Dropping the runtime waits for the file operations that it still has in flight.
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::host)?;
        runtime.block_on(async {
            let context =
                self.program.new_context(guest, &self.settings, driver.clone(), remote.vitals.clone());
            let mut store = self
                .program
                .new_store(State { context, world: Real::new(self.access(), driver.clone(), guest)? })
                .map_err(Error::Host)?;
            yield_at_each_tick(&mut store, driver.clone());

            let cause = self.run_until_killed(&mut store, driver, remote).await;
            let stopped = driver.now();
            driver.ended(guest, stopped, Remains { cause, ..remote.vitals.remains(stopped, &age_of) });
            drop(store);
            let _ = tokio::time::timeout(LAST_WRITE, self.output_written()).await;
            Ok(())
        })
    }

    fn access(&self) -> Access<'_> {
        let Self { settings, provisions, outlets, inherits_stdin, .. } = self;
        Access {
            settings,
            provisions,
            outlets: outlets.as_ref(),
            inherits_stdin: *inherits_stdin,
            owns_thread: true,
        }
    }

    async fn output_written(&self) {
        if let Some(outlets) = &self.outlets {
            outlets.drained().await;
        }
    }

    async fn run_until_killed(
        &self,
        store: &mut Store<State<Real>>,
        driver: &Driver,
        remote: &Remote,
    ) -> Option<Cause> {
        let mut guest = pin!(async {
            let cause = self.program.run(store).await;
            // As with a process, a slow reader holds up the exit.
            self.output_written().await;
            cause
        });
        poll_fn(|context| {
            remote.waker.get_or_init(|| context.waker().clone());
            match remote.vitals.is_killed() {
                true => Poll::Ready(None),
                false => driver.computing(|| guest.as_mut().poll(context)),
            }
        })
        .await
    }
}

fn yield_at_each_tick(store: &mut Store<State<Real>>, driver: Arc<Driver>) {
    let mut streak = Streak::default();
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(move |store| {
        let driver = streak.needs_turn(store.data().context.waits).then(|| driver.clone());
        let pause = async move {
            tokio::task::yield_now().await;
            if let Some(driver) = driver {
                driver.turns.take().await;
            }
        };
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause)))
    });
}

/// The time since a file was last changed, if it is there.
pub(super) fn age_of(path: &std::path::Path) -> Option<Duration> {
    Some(path.symlink_metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}
