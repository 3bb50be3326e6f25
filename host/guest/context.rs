//! The one context of a life, to which every binding reports.

use std::any::Any;
use std::collections::HashSet;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, MutexGuard};
use std::task::Poll;
use std::time::Duration;

use super::descriptors::Share;
use super::ledger::{Blockers, Key, Ledger, Origin};
use super::symbols::Stack;
use super::{Touch, Vitals};
use crate::lifecycle::{GuestId, Life, Supervisor, Ticket, Turn};
use crate::record::{Frame, Kind, Limit, Thing};
use crate::scenario::{Guest, Net};

/// How many distinct once-a-life events, such as denials, are recorded.
const MAX_NOTICES: usize = 1000;
/// Labels and reasons are cut to this, so that holding many costs little.
const MAX_LABEL_BYTES: usize = 256;

/// A life's way to its run's clock and supervisor.
pub(crate) trait Run: Send + Sync {
    /// The time since the run began.
    fn now(&self) -> Duration;

    /// Calls `act` once, with the time, then carries out whatever it decided.
    fn supervise(&self, guest: GuestId, act: &mut dyn FnMut(&mut Supervisor, Duration));

    /// The guest's place in the queue for a lock.
    fn take_ticket(&self, guest: GuestId, lock: &str) -> wasmtime::Result<Ticket>;
}

impl dyn Run {
    pub(crate) fn ask<R: Default>(
        &self,
        guest: GuestId,
        act: impl FnOnce(&mut Supervisor, Duration) -> R,
    ) -> R {
        let (mut act, mut result) = (Some(act), R::default());
        self.supervise(guest, &mut |supervisor, now| {
            if let Some(act) = act.take() {
                result = act(supervisor, now);
            }
        });
        result
    }

    pub(crate) fn with_life<R: Default>(
        &self,
        guest: GuestId,
        act: impl FnOnce(&mut Life, &mut Turn) -> R,
    ) -> R {
        self.ask(guest, |supervisor, now| supervisor.with_life(guest, now, act))
    }
}

pub(crate) struct Context {
    pub(crate) guest: GuestId,
    pub(super) run: Arc<dyn Run>,
    pub(crate) vitals: Arc<Vitals>,
    /// Fuel that is not counted, because instantiating costs more on some machines than on others.
    pub(super) free_fuel: u64,
    /// That of a preview 1 module, once a call has looked it up by name.
    pub(super) exported_memory: Option<wasmtime::Memory>,
    pub(super) max_memory: u64,
    pub(super) memory_used: u64,
    /// What the latest growth added to that.
    pub(super) latest_growth: u64,
    /// How many host calls the guest had made when an injected refusal of memory struck.
    pub(super) refused_after_call: Option<u64>,
    pub(super) max_handles: u32,
    /// `None` in a world whose files and sockets cost the host no descriptors.
    pub(super) descriptors: Option<Share>,
    pub(super) limit_met: Option<Limit>,
    /// The call in progress has taken its buffers past their limit, and traps as it returns.
    pub(super) overflowed: bool,
    /// Whether stacks are captured at all. Bulk executions go without.
    pub(crate) backtraces: bool,
    /// The call in progress made a handle, whose origin is captured as the call returns.
    pub(super) wants_origin: bool,
    pub(super) explains: bool,
    progressed: bool,
    /// The guest does not import `process.ready`, and has not yet listened or waited.
    implicitly_starting: bool,
    notices: HashSet<String>,
    pub(super) tasks_started: u64,
    pub(super) claims: usize,
    /// How many calls it has made that can block.
    pub(crate) waits: u64,
    pub(crate) http: super::http::Outgoing,
    /// The state of the embedder's own host functions.
    pub(crate) embedded: Box<dyn Any + Send>,
}

impl Context {
    pub(super) fn new(guest: GuestId, settings: &Guest, run: Arc<dyn Run>, vitals: Arc<Vitals>) -> Self {
        Self {
            guest,
            run,
            // Instantiating copies no more than the file holds.
            free_fuel: vitals.file.wasm.len() as u64,
            vitals,
            exported_memory: None,
            max_memory: settings.max_memory.0,
            memory_used: 0,
            latest_growth: 0,
            refused_after_call: None,
            max_handles: settings.max_handles,
            descriptors: None,
            limit_met: None,
            overflowed: false,
            backtraces: true,
            wants_origin: false,
            explains: settings.explain_after.is_some(),
            progressed: false,
            implicitly_starting: true,
            notices: HashSet::new(),
            tasks_started: 0,
            claims: 0,
            waits: 0,
            http: super::http::Outgoing::default(),
            embedded: Box::new(()),
        }
    }

    pub(super) fn expect_explicit_ready(&mut self) {
        self.implicitly_starting = false;
    }

    pub(crate) fn now(&self) -> Duration {
        self.run.now()
    }

    pub(crate) fn life<R: Default>(&self, act: impl FnOnce(&mut Life, &mut Turn) -> R) -> R {
        self.run.with_life(self.guest, act)
    }

    pub(crate) fn emit(&self, kind: Kind) {
        self.life(|_, turn| turn.emit(kind));
    }

    /// Emits an event unless this life has already emitted one with the same `identity`.
    pub(crate) fn emit_once(&mut self, identity: String, kind: Kind) {
        if self.notices.len() < MAX_NOTICES && self.notices.insert(identity) {
            self.emit(kind);
        }
    }

    /// Records that the guest was refused `what`, and the grant that would allow it.
    pub(crate) fn deny(&mut self, what: &str, grant: Option<Net>) {
        self.deny_unless(what, grant.map(|net| format!("--allow-net {net}")));
    }

    /// The same, for a grant that is any flag.
    pub(super) fn deny_unless(&mut self, what: &str, grant: Option<String>) {
        let grant = grant.as_deref().map(label);
        self.emit_once(format!("denied {}", label(what)), Kind::Denied { what: label(what), grant });
    }

    pub(crate) fn not_simulated(&mut self, what: &str) {
        self.emit_once(format!("not simulated {}", label(what)), Kind::NotSimulated { what: label(what) });
    }

    pub(super) fn meet_limit(&mut self, limit: Limit) {
        if self.limit_met.replace(limit) != Some(limit) {
            self.emit_once(format!("{limit:?}"), Kind::Limit(limit));
        }
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.vitals.ledger()
    }

    /// The guest made `thing` in the call that is in progress.
    pub(crate) fn open(&mut self, key: Key, thing: Thing) {
        self.wants_origin = self.backtraces;
        self.open_from(key, thing, Origin::Stack(Stack::default()));
    }

    /// The guest made `thing`, and said where.
    pub(super) fn open_at(&self, key: Key, thing: Thing, place: Frame) {
        self.open_from(key, thing, Origin::Given(place));
    }

    /// The host gave the guest `thing`, which can block it but is never listed as held.
    pub(crate) fn provide(&self, key: Key, thing: Thing) {
        self.ledger().open(key, thing, Origin::Host, Duration::ZERO);
    }

    fn open_from(&self, key: Key, thing: Thing, origin: Origin) {
        let is_descriptor = matches!(thing, Thing::File { .. } | Thing::Socket { .. } | Thing::Lock { .. });
        let (now, mut ledger) = (self.now(), self.ledger());
        ledger.open(key, thing, origin, now);
        if let Some(share) = self.descriptors.as_ref().filter(|_| is_descriptor) {
            ledger.set_latest_descriptor(share.take());
        }
    }

    /// The guest did something with a path under the folder `base`.
    pub(crate) fn touched(&mut self, base: Key, relative: &str, touch: Touch) {
        if !self.backtraces {
            return;
        }
        let (now, mut ledger) = (self.now(), self.ledger());
        let path = ledger.path(base, relative);
        self.vitals.neighbours.note(&path, touch, now);
        ledger.probes.note(path, touch, now);
    }

    /// The guest has done some work, so whatever it waits for next, it has not been idle.
    pub(crate) fn progress(&mut self) {
        self.progressed = true;
    }

    /// The guest has moved bytes through a handle. Reading a file is how it polls for a change, and
    /// standard error is where it says that it is waiting, so neither is work.
    pub(crate) fn transferred(&mut self, key: Key, writing: bool) {
        if self.explains {
            let polling = match self.ledger().thing(key) {
                Some(Thing::File { .. }) => !writing,
                thing => thing == Some(&Thing::Stderr),
            };
            self.progressed |= !polling;
        }
    }

    /// The guest has begun to listen on a socket or to wait, which is readiness unless it announces its own.
    pub(crate) fn settle_in(&mut self) {
        if std::mem::take(&mut self.implicitly_starting) {
            self.life(Life::become_ready);
        }
    }

    /// Awaits a blocking call. If the guest is killed meanwhile, the ledger still says what it was waiting for.
    pub(crate) async fn wait<R>(&mut self, on: Blockers, call: impl Future<Output = R>) -> R {
        self.waits += 1;
        let now = self.now();
        if self.ledger().begin_wait(on, now) {
            self.settle_in();
        }
        if self.explains {
            let progressed = std::mem::take(&mut self.progressed);
            self.life(|life, turn| life.begin_wait(turn.now, progressed));
        }
        let result = call.await;
        if self.explains {
            self.life(|life, turn| life.end_wait(turn.now));
        }
        if !self.vitals.is_killed() {
            self.ledger().end_wait();
        }
        result
    }

    /// Awaits a call that hardly ever blocks, and counts it as a wait only if it does.
    pub(super) async fn finish_io<R>(&mut self, key: Key, call: impl Future<Output = R>) -> R {
        let mut call = pin!(call);
        match poll_fn(|waker| Poll::Ready(call.as_mut().poll(waker))).await {
            Poll::Ready(result) => result,
            Poll::Pending => self.wait(Blockers::One(key), call).await,
        }
    }
}

/// A guest's text, cut to a length that is safe to keep.
pub(crate) fn label(text: &str) -> String {
    crate::clipped(text, MAX_LABEL_BYTES).into_owned()
}
