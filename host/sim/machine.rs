//! The simulated machine as plain data: its clock, its cores, its disk and its network.
//!
//! Each guest has a core of its own. Between host calls it cannot affect anything, so it runs ahead
//! of the clock, and at its next call it waits for whatever was due in the meantime.

use std::sync::Arc;
use std::time::Duration;

use twox_hash::XxHash3_128;

use super::disk::{Disk, Timestamp};
use super::net::Network;
use super::trace::{FileAction, FileUse, Moment, Needs, Step, Trace};
use crate::lifecycle::{Agenda, GuestId, Supervisor, Ticket, earliest};
use crate::record::{Kind, nanos};
use crate::scenario::{Fault, IoError};

/// What a host call costs, in fuel and so in nanoseconds.
pub(super) const CALL_COST: u64 = 1_000;
/// After this much of the host's work a guest pauses, so that the horizon is checked.
const TOIL_SLICE: u64 = 1 << 24;
const DAY: Timestamp = 24 * 60 * 60 * 1_000_000_000;
/// 1 January 2030, the date under seed 0. Other seeds are up to `DATES` days later.
const FIRST_DATE: Timestamp = 21_915 * DAY;
const DATES: u64 = 365;
/// The time of every file that was there before the run.
pub(super) const SEEDED_AT: Timestamp = FIRST_DATE - DAY;
/// What starting a life counts toward the fuel horizon, so that even empty lives reach it.
const START_COST: u64 = 100_000;

/// A guest or, from the number of guests up, a scripted peer.
pub(super) type Actor = usize;

pub(super) struct Machine {
    pub(super) now: Duration,
    pub(super) supervisor: Supervisor,
    pub(super) disk: Disk,
    pub(super) net: Network,
    pub(super) agenda: Agenda,
    pub(super) cores: Vec<Core>,
    pub(super) seed: u64,
    pub(super) horizon: Duration,
    /// The fuel of all lives, with that of their host calls.
    pub(super) fuel: u64,
    /// The part of that which large calls have added since a guest was last resumed.
    pub(super) toil: u64,
    pub(super) calls: u64,
    pub(super) tickets: Ticket,
    /// The time that earlier executions on the same disk took.
    pub(super) earlier_time: Duration,
    /// When the latest freeze ends.
    pub(super) frozen_until: Duration,
    pub(super) trace: Option<Trace>,
}

/// One guest's place in time. It is reset for each life.
#[derive(Debug, Default)]
pub(super) struct Core {
    /// How far the guest has run.
    clock: Duration,
    fuel: u64,
    /// The cost of its latest call, which passes before it computes again.
    owed: u64,
    frozen_until: Duration,
    /// Its earliest timer, while it waits.
    alarm: Option<Duration>,
    blocked: bool,
    /// It has paused before a call.
    calling: bool,
    /// Its latest step in the trace.
    step: usize,
    /// Something else has happened during its wait, and is not yet a moment in the trace.
    overtaken: bool,
    pub(super) io_fault: Option<IoFault>,
}

/// An injected error that is waiting for a file operation.
#[derive(Clone, Copy, Debug)]
pub(super) struct IoFault {
    pub(super) error: IoError,
    pub(super) lasting: bool,
    /// The disk has already taken the start of a write.
    pub(super) full: bool,
}

impl Machine {
    /// The wall clock.
    pub(super) fn date(&self) -> Timestamp {
        (FIRST_DATE + self.seed % DATES * DAY).saturating_add(nanos::of(self.earlier_time + self.now))
    }

    /// The nanoseconds by which the monotonic clock is ahead of `now`. Programs seed random names from that clock,
    /// so it must not read the same in an execution on a later date.
    pub(super) fn monotonic_lead(&self) -> u64 {
        self.earlier_time.as_secs()
    }

    /// The monotonic clock.
    pub(super) fn monotonic(&self) -> u64 {
        nanos::of(self.now).saturating_add(self.monotonic_lead())
    }

    /// A seed that depends on the execution's and on `purpose`, and on nothing else.
    pub(super) fn derive_seed(&self, purpose: [u64; 2]) -> u128 {
        XxHash3_128::oneshot_with_seed(self.seed, purpose.map(u64::to_le_bytes).as_flattened())
    }

    pub(super) fn emit(&mut self, guest: GuestId, kind: Kind) {
        self.supervisor.with_life(guest, self.now, |_, turn| turn.emit(kind));
    }

    pub(super) fn start(&mut self, guest: GuestId) {
        self.fuel += START_COST;
        self.cores[guest] = Core { clock: self.now, ..Core::default() };
        self.agenda.set(guest, Some(self.now));
    }

    /// The guest has computed until its total is `fuel`.
    pub(super) fn burn(&mut self, guest: GuestId, fuel: u64) {
        let (core, now) = (&mut self.cores[guest], self.now);
        let spent = fuel.saturating_sub(core.fuel) + std::mem::take(&mut core.owed);
        core.fuel = fuel;
        core.clock = core.clock.max(now) + Duration::from_nanos(spent);
        self.fuel += spent;
        let until = core.clock;
        self.supervisor.with_meter(guest, now, |meter| meter.burn(now, fuel, until));
    }

    /// A call handles `bytes`. Those that its usual cost does not cover bring the horizon closer, and take no time.
    pub(super) fn handle(&mut self, bytes: usize) {
        let toil = (bytes as u64).saturating_sub(CALL_COST);
        self.fuel += toil;
        self.toil += toil;
    }

    /// The guest has reached a host call. Returns whether it may make it without pausing.
    pub(super) fn begin_call(&mut self, guest: GuestId) -> bool {
        self.calls += 1;
        self.cores[guest].owed = CALL_COST;
        self.supervisor.with_meter(guest, self.now, |meter| meter.count_call());
        let is_first = self.catch_up(guest);
        self.cores[guest].calling = !is_first;
        if is_first {
            self.trace_step(guest, true);
        }
        is_first
    }

    /// Traces the call that the guest is about to make, or else its end.
    pub(super) fn trace_step(&mut self, guest: GuestId, is_call: bool) {
        if let Some(trace) = self.trace.as_mut().filter(|trace| !is_call || !trace.is_full()) {
            let life = self.supervisor.life(guest);
            self.cores[guest].step = trace.steps.len();
            trace.steps.push(Step {
                guest,
                call: is_call.then(|| life.meter.calls()),
                at: self.now,
                position: self.disk.position(),
                events: self.supervisor.outbox.count,
                attention: life.attention(),
                growths: life.meter.growths,
                needs: None,
            });
        }
    }

    pub(super) fn trace_needs(&mut self, guest: GuestId, needs: Needs) {
        if let Some(step) = self.trace.as_mut().and_then(|trace| trace.steps.get_mut(self.cores[guest].step))
        {
            step.needs = step.needs.max(Some(needs));
        }
    }

    /// `used` is only called if there is a trace.
    pub(super) fn trace_file(
        &mut self,
        guest: GuestId,
        used: impl FnOnce(&Disk) -> Option<(Arc<str>, FileAction)>,
    ) {
        if let Some(trace) = self.trace.as_mut().filter(|trace| !trace.is_full())
            && let Some((path, action)) = used(&self.disk)
        {
            trace.path_bytes += path.len();
            trace.files.push(FileUse { step: self.cores[guest].step, path, action });
        }
    }

    /// An actor is about to run, which is an event in the wait of every other guest.
    pub(super) fn trace_turn(&mut self, actor: Actor) {
        if self.trace.is_some() {
            self.cores
                .iter_mut()
                .enumerate()
                .for_each(|(guest, core)| core.overtaken = core.blocked && guest != actor);
        }
    }

    /// The clock is about to move on, so guests that are still waiting have seen all that this moment brings.
    pub(super) fn trace_moments(&mut self) {
        let Some(trace) = self.trace.as_mut().filter(|trace| !trace.is_full()) else { return };
        for (guest, core) in self.cores.iter_mut().enumerate() {
            if std::mem::take(&mut core.overtaken) && core.blocked {
                let time = (self.now + Duration::from_nanos(1))
                    .saturating_sub(self.supervisor.life(guest).started());
                trace.moments.push(Moment { guest, step: core.step, steps: trace.steps.len(), time });
            }
        }
    }

    /// Brings the clock up to the guest, unless something else has to happen first.
    pub(super) fn catch_up(&mut self, guest: GuestId) -> bool {
        let clock = self.cores[guest].clock;
        let outbox = &self.supervisor.outbox;
        let is_first = clock < self.horizon
            && self.toil < TOIL_SLICE
            && earliest([self.supervisor.next_due(), self.agenda.next_due()]).is_none_or(|due| clock < due)
            && outbox.actions.is_empty()
            && !self.net.has_woken()
            && !outbox.is_full();
        if is_first {
            self.now = clock;
        }
        is_first
    }

    /// Returns whether `due` has come, and otherwise has the guest polled when it does.
    pub(super) fn has_reached(&mut self, guest: GuestId, due: Duration) -> bool {
        let core = &mut self.cores[guest];
        if due > self.now {
            core.alarm = earliest([core.alarm, Some(due)]);
        }
        due <= self.now
    }

    /// The guest is about to be polled.
    pub(super) fn resume(&mut self, guest: GuestId) {
        self.toil = 0;
        let core = &mut self.cores[guest];
        (core.alarm, core.blocked) = (None, false);
        if std::mem::take(&mut core.calling) {
            self.trace_step(guest, true);
        }
    }

    /// The guest's life is over.
    pub(super) fn stop(&mut self, guest: GuestId) {
        self.cores[guest].blocked = false;
        self.agenda.set(guest, None);
    }

    /// The guest has yielded, either in a wait or to let the clock catch up with it.
    pub(super) fn suspend(&mut self, guest: GuestId, blocked: bool, fuel: u64) {
        if fuel > self.cores[guest].fuel {
            self.burn(guest, fuel);
        }
        let core = &mut self.cores[guest];
        core.blocked = blocked;
        self.agenda.set(guest, if blocked { core.alarm } else { Some(core.clock) });
    }

    /// Something that the guest may be waiting for has changed.
    pub(super) fn wake(&mut self, guest: GuestId) {
        let core = &self.cores[guest];
        if core.blocked {
            self.agenda.set(guest, Some(self.now.max(core.frozen_until)));
        }
    }

    /// Applies a fault, unless it is one that the guest's own limiter has to.
    pub(super) fn inject(&mut self, guest: GuestId, fault: Fault) {
        if let Fault::Freeze(span) = fault {
            self.frozen_until = self.frozen_until.max(self.now + span.0);
        }
        let (core, now) = (&mut self.cores[guest], self.now);
        match fault {
            Fault::Io { error, lasting } => core.io_fault = Some(IoFault { error, lasting, full: false }),
            Fault::Freeze(span) if core.blocked => {
                core.frozen_until = core.frozen_until.max(now) + span.0;
                self.agenda.set(guest, self.agenda.due(guest).map(|due| due.max(core.frozen_until)));
            }
            Fault::Freeze(span) => {
                core.clock = core.clock.max(now) + span.0;
                let (fuel, until) = (core.fuel, core.clock);
                self.agenda.set(guest, Some(until));
                self.supervisor.with_meter(guest, now, |meter| meter.burn(now, fuel, until));
            }
            Fault::Memory => {}
        }
    }
}
