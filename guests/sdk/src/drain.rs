//! The wait for work in flight.

use std::cell::RefCell;
use std::future::pending;
use std::time::Duration;

use crate::future::{before, turn_when};
use crate::inbox::Triggers;
use crate::time::{expiry, sleep};
use crate::{Cause, Signal, fail, log, process, scheduler, work};

thread_local! {
    static INSTALLED: RefCell<Option<Drain>> = const { RefCell::new(None) };
}

/// Makes the guest drain on TERM, INT, QUIT, HUP, a fault or [`stop`](crate::stop).
///
/// A drain logs its cause, stops servers from accepting, and waits for every referenced task and all
/// [`Work`](crate::Work) while idle connections are closed. Then the cleanup hooks run, and the guest exits:
/// with 0 after a clean stop, and never with 0 after a fault, a failed hook or lost work.
///
/// It waits as long as the host allows. The host's kill then names what held it up. [`Drain`] sets
/// earlier limits.
pub fn drain() {
    Drain::new().install();
}

/// A [`drain`] with settings.
///
/// ```no_run
/// # use std::time::Duration;
/// winddown_sdk::Drain::new().reserve(Duration::from_secs(1)).install();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a drain does nothing until it is installed"]
pub struct Drain {
    triggers: Triggers,
    timeout: Option<Duration>,
    reserve: Option<Duration>,
}

impl Drain {
    /// The settings of [`drain`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Drains on these signals and no others.
    pub fn signals(self, signals: &[Signal]) -> Self {
        Self { triggers: Triggers::Only(signals.into()), ..self }
    }

    /// Gives up on what is still in flight after `limit`, runs the hooks, and exits with 1.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Gives up likewise when only `time` is left before the host's kill, to leave that much for the hooks.
    pub fn reserve(self, time: Duration) -> Self {
        Self { reserve: Some(time), ..self }
    }

    /// Starts listening. It replaces any drain that was installed before.
    pub fn install(self) {
        self.triggers.listen();
        INSTALLED.set(Some(self));
    }

    async fn patience(&self) {
        before(expiry(self.timeout), self.reserve_reached()).await;
    }

    /// The host's deadline can start late, as after HUP, and can be extended.
    async fn reserve_reached(&self) {
        let Some(reserve) = self.reserve else { return pending().await };
        let spare = || Some(process::remaining()?.time?.saturating_sub(reserve));
        turn_when(|| spare().is_some()).await;
        while let Some(spare) = spare().filter(|spare| !spare.is_zero()) {
            sleep(spare).await;
        }
    }
}

pub(crate) fn is_started_by(signal: Signal) -> bool {
    INSTALLED.with_borrow(|drain| drain.as_ref().is_some_and(|drain| drain.triggers.starts_shutdown(signal)))
}

fn installed_for(cause: Cause) -> Option<Drain> {
    let drain = INSTALLED.with_borrow(Option::clone)?;
    (cause != Cause::Finished && drain.triggers.takes_part_in(cause)).then_some(drain)
}

pub(crate) fn follows(cause: Cause) -> bool {
    installed_for(cause).is_some()
}

/// Whether anything keeps the guest alive.
pub(crate) fn any_in_flight() -> bool {
    scheduler::any_referenced() || work::any_open()
}

/// Waits for what is in flight, if the guest asked for that.
pub(crate) async fn run(cause: Cause) {
    let Some(drain) = installed_for(cause) else { return };
    log(format_args!("draining after {cause}"));
    if before(drain.patience(), turn_when(|| !any_in_flight())).await.is_none() {
        match &scheduler::referenced()[..] {
            [] => fail("the drain gave up on unfinished work"),
            [task] => fail(format_args!("the drain gave up on {task}")),
            [older @ .., newest] => {
                fail(format_args!("the drain gave up on {newest} and {} more", older.len()))
            }
        }
    }
}
