//! The rules about signals, deadlines, restarts and locks, which both worlds drive.
//!
//! Nothing here knows Wasmtime, tokio or the OS. The time comes in with each call, and
//! [events](crate::record::Event) and [actions](Action) go out.

mod agenda;
mod life;
mod listeners;
mod locks;
mod meter;
mod order;
mod restart;
mod schedule;
mod slot;
mod supervisor;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::agenda::Agenda;
pub(crate) use self::life::{Budget, Life, Remains};
pub(crate) use self::listeners::{Attention, ListenerId};
pub(crate) use self::locks::Ticket;
pub(crate) use self::meter::Meter;
pub(crate) use self::restart::{Backoff, Next};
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
    /// Poll the guest: a signal or a lock is waiting for it.
    Wake(GuestId),
    /// Stop the guest's code, wherever it is.
    Kill(GuestId),
    /// Pass a snapshot of the guest to [`Supervisor::explain`].
    Explain(GuestId),
    /// Reaping has taken too long. End the life if the guest has not, then call [`Supervisor::stalled`].
    Abandon(GuestId),
    /// This claim is next among the run's own. Say whether another process is ahead of it.
    CheckTicket(Ticket),
    /// This claim is over, so other processes need no longer wait for it.
    VoidTicket(Ticket),
    /// Make the guest suffer this.
    Inject(GuestId, Fault),
    /// Every guest has just been killed. Lose what the disk had not synced.
    CutPower(Option<u64>),
}

/// What the supervisor has decided and the world has not yet collected.
#[derive(Debug, Default)]
pub(crate) struct Outbox {
    events: Vec<Event>,
    /// The guests' output among them.
    output_bytes: usize,
    /// How many events there have been in all.
    pub(crate) count: usize,
    pub(crate) actions: VecDeque<Action>,
    /// The time of the latest event.
    latest: Duration,
}

impl Outbox {
    /// Whether guests should wait for the observer, which is what bounds the events.
    pub(crate) fn is_full(&self) -> bool {
        self.events.len() >= 4096 || self.output_bytes >= 1 << 20
    }

    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Replaces `events` with those since the last call.
    pub(crate) fn take_events(&mut self, events: &mut Vec<Event>) {
        events.clear();
        std::mem::swap(events, &mut self.events);
        self.output_bytes = 0;
    }

    fn emit(&mut self, kind: Kind, guest: Option<Arc<str>>, at: Duration) {
        if let Kind::Output { bytes, .. } = &kind {
            self.output_bytes += bytes.len();
        }
        self.count += 1;
        self.latest = self.latest.max(at);
        self.events.push(Event { kind, guest, instance: None, at: self.latest });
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
#[inline]
pub(crate) fn earliest(moments: impl IntoIterator<Item = Option<Duration>>) -> Option<Duration> {
    moments.into_iter().flatten().min()
}
