//! The rules about signals, deadlines and restarts, which both worlds drive.
//!
//! Nothing here knows Wasmtime, tokio or the OS. The time comes in with each call, and
//! [events](crate::record::Event) and [actions](Action) go out.

mod life;
mod listeners;
mod meter;
mod restart;
mod schedule;
mod supervisor;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::life::{Budget, Life, Remains};
pub(crate) use self::listeners::ListenerId;
pub(crate) use self::meter::Meter;
pub use self::supervisor::Outcome;
pub(crate) use self::supervisor::Supervisor;
use crate::record::{Event, Kind};
use crate::scenario::Fault;

/// A guest's position in its scenario.
pub(crate) type GuestId = usize;

/// Something that a world must do for the supervisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// Instantiate the guest, and call [`Supervisor::ended`] when its code has stopped.
    Start(GuestId),
    /// Poll the guest: a signal is waiting for it.
    Wake(GuestId),
    /// Stop the guest's code, wherever it is.
    Kill(GuestId),
    /// Pass a snapshot of the guest to [`Life::explain`].
    Explain(GuestId),
    /// Reaping has taken too long. End the life if the guest has not, then call [`Supervisor::stalled`].
    Abandon(GuestId),
    /// Make the guest suffer this.
    Inject(GuestId, Fault),
    /// Every guest has just been killed. Lose what the disk had not synced.
    CutPower(Option<u64>),
}

/// What the supervisor has decided and the world has not yet collected.
#[derive(Debug, Default)]
pub(crate) struct Outbox {
    pub(crate) events: Vec<Event>,
    pub(crate) actions: VecDeque<Action>,
    /// The time of the latest event.
    latest: Duration,
}

impl Outbox {
    fn emit(&mut self, kind: Kind, guest: Option<Arc<str>>, at: Duration) {
        self.latest = self.latest.max(at);
        self.events.push(Event { kind, guest, at: self.latest });
    }
}

/// One guest's moment with the supervisor: the time, and where its decisions go.
pub(crate) struct Turn<'a> {
    pub(crate) now: Duration,
    guest: GuestId,
    name: &'a Arc<str>,
    outbox: &'a mut Outbox,
}

impl Turn<'_> {
    pub(crate) fn emit(&mut self, kind: Kind) {
        self.outbox.emit(kind, Some(self.name.clone()), self.now);
    }

    fn ask(&mut self, action: impl FnOnce(GuestId) -> Action) {
        self.outbox.actions.push_back(action(self.guest));
    }
}

/// The first of some moments, each of which may never come.
pub(crate) fn earliest(moments: impl IntoIterator<Item = Option<Duration>>) -> Option<Duration> {
    moments.into_iter().flatten().min()
}
