//! All the guests of a run: their lives, their order, their timed events and the stop of the whole.

mod endings;
mod stimuli;

use std::sync::Arc;
use std::time::Duration;

pub use self::endings::Outcome;
use super::locks::{Locks, LocksNow};
use super::order::Order;
use super::schedule::Schedule;
use super::slot::{Slot, Stage};
use super::{Action, Agenda, GuestId, Life, Meter, Outbox, Turn, earliest};
use crate::record::{Kind, Snapshot};
use crate::scenario::{Guest, Scenario, Trigger};

/// How long a stopped guest's file operations may take to return.
const REAPING_LIMIT: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(crate) struct Supervisor {
    pub(crate) outbox: Outbox,
    names: Vec<Arc<str>>,
    guests: Vec<Slot>,
    order: Order,
    locks: Locks,
    agenda: Agenda,
    /// Triggers for the whole run. Any that count fuel or calls count the first guest's.
    schedule: Schedule,
    stopping: bool,
    not_ready: usize,
    /// Scripted clients that still have work to do.
    busy_clients: usize,
    /// Guests that will not live again, in the order in which they finished.
    finished: Vec<GuestId>,
}

impl Supervisor {
    /// `metered` says whether the world counts fuel. The first [`Self::tick`] starts the guests.
    pub(crate) fn new(scenario: &Scenario, plan: &[(Option<GuestId>, Trigger)], metered: bool) -> Self {
        let schedule = |own: &[Trigger], target| {
            let planned = plan.iter().filter(|(guest, _)| *guest == target).map(|(_, trigger)| trigger);
            Schedule::new(own.iter().chain(planned).copied().collect())
        };
        let order = Order::new(scenario.dependencies());
        let slot = |(id, guest): (_, &Guest)| {
            Slot::new(guest, order.may_start(id), schedule(&guest.send, Some(id)), metered)
        };
        let guests: Vec<_> = scenario.guests.iter().enumerate().map(slot).collect();
        let mut agenda = Agenda::new(guests.len());
        guests.iter().enumerate().for_each(|(guest, slot)| agenda.set(guest, slot.next_due()));
        Self {
            outbox: Outbox::default(),
            names: scenario.guests.iter().map(|guest| guest.name().into()).collect(),
            order,
            locks: Locks::default(),
            agenda,
            schedule: schedule(&scenario.send, None),
            stopping: false,
            not_ready: guests.len(),
            busy_clients: scenario.clients.len(),
            finished: Vec::new(),
            guests,
        }
    }

    pub(crate) fn name(&self, guest: GuestId) -> &Arc<str> {
        &self.names[guest]
    }

    pub(crate) fn life(&self, guest: GuestId) -> &Life {
        &self.guests[guest].life
    }

    pub(crate) fn locks(&mut self, now: Duration) -> LocksNow<'_> {
        LocksNow { locks: &mut self.locks, names: &self.names, outbox: &mut self.outbox, now }
    }

    /// Lets a guest's life act, then takes account of whatever that changed.
    pub(crate) fn with_life<R>(
        &mut self,
        guest: GuestId,
        now: Duration,
        act: impl FnOnce(&mut Life, &mut Turn) -> R,
    ) -> R {
        let turn = &mut Turn { now, guest, name: &self.names[guest], outbox: &mut self.outbox };
        let result = act(&mut self.guests[guest].life, turn);
        self.settle(guest, now);
        result
    }

    /// Moves a guest's meter. This is the one call on every host call's path.
    pub(crate) fn with_meter(&mut self, guest: GuestId, now: Duration, advance: impl FnOnce(&mut Meter)) {
        let slot = &mut self.guests[guest];
        advance(&mut slot.life.meter);
        if slot.life.fuel_runs_out().is_some() || slot.schedule.is_reached_by(&slot.life.meter) {
            self.settle(guest, now);
        }
    }

    /// A guest that keeps real time has burned `fuel` in all.
    pub(crate) fn burned(&mut self, guest: GuestId, now: Duration, fuel: u64) {
        self.with_meter(guest, now, |meter| meter.burn(now, fuel, now));
        // Here and not on a timer, so that the guest gets no further than this slice.
        if self.next_due().is_some_and(|due| due <= now) {
            self.tick(now);
        }
    }

    fn settle(&mut self, guest: GuestId, now: Duration) {
        let slot = &mut self.guests[guest];
        if slot.stage == Stage::Alive && !slot.life.is_alive() {
            slot.stage = Stage::Reaping { until: Some(now + REAPING_LIMIT) };
            self.guests[guest].last_claims = self.locks(now).leave_queues(guest);
        }
        if self.guests[guest].life.is_ready() {
            self.note_ready(guest, now);
        }
        self.agenda.set(guest, self.guests[guest].next_due());
    }

    /// The guest is ready, or has done its job or finished, and so must hold up nobody. Only the first time counts.
    fn note_ready(&mut self, guest: GuestId, now: Duration) {
        if self.guests[guest].schedule.ready_at().is_some() {
            return;
        }
        self.guests[guest].schedule.note_ready(now);
        for dependent in self.order.note_ready(guest) {
            let slot = &mut self.guests[dependent];
            if slot.stage == (Stage::Starting { at: None }) {
                slot.stage = Stage::Starting { at: Some(now) };
                self.settle(dependent, now);
            }
        }
        self.not_ready -= 1;
        if self.not_ready == 0 {
            self.schedule.note_ready(now);
            self.note_if_done(now);
        }
    }

    /// A scripted client has done its work.
    pub(crate) fn client_done(&mut self, now: Duration) {
        self.busy_clients -= 1;
        self.note_if_done(now);
    }

    fn note_if_done(&mut self, now: Duration) {
        if self.is_workload_done() {
            self.schedule.note_done(now);
            for guest in 0..self.guests.len() {
                self.guests[guest].schedule.note_done(now);
                self.settle(guest, now);
            }
        }
    }

    /// Whether every guest has been ready and every scripted client has done its work.
    pub(crate) fn is_workload_done(&self) -> bool {
        self.not_ready + self.busy_clients == 0
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.guests.iter().any(|slot| slot.life.is_draining())
    }

    /// When every guest had first been ready.
    pub(crate) fn ready_at(&self) -> Option<Duration> {
        self.schedule.ready_at()
    }

    /// When [`Self::tick`] next has something to do.
    pub(crate) fn next_due(&self) -> Option<Duration> {
        earliest([
            self.agenda.next_due(),
            self.schedule.next_due(self.guests[0].meter()),
            self.locks.next_due(),
        ])
        .filter(|_| !self.is_finished())
    }

    /// Does all that has come due.
    pub(crate) fn tick(&mut self, now: Duration) {
        self.schedule.note_start(now);
        while !self.is_finished() {
            if let Some((_, guest)) = self.agenda.first().filter(|(due, _)| *due <= now) {
                self.tick_guest(guest, now);
            } else if let Some(stimulus) = self.schedule.take_due(now, self.guests[0].meter()) {
                self.apply_to_all(stimulus, now);
            } else if !self.locks(now).tick() {
                break;
            }
        }
    }

    fn tick_guest(&mut self, guest: GuestId, now: Duration) {
        let slot = &mut self.guests[guest];
        match slot.stage {
            Stage::Starting { at: Some(at) } if at <= now => {
                slot.stage = Stage::Alive;
                slot.schedule.note_start(now);
                return self.with_life(guest, now, Life::start_next);
            }
            Stage::Reaping { until: Some(until) } if until <= now => {
                slot.stage = Stage::Reaping { until: None };
                return self.with_life(guest, now, |_, turn| turn.ask(Action::Abandon));
            }
            _ => {}
        }
        let meter = slot.meter().copied();
        match slot.schedule.take_due(now, meter.as_ref()) {
            Some(stimulus) => self.apply(guest, stimulus, now),
            None => self.with_life(guest, now, Life::tick),
        }
    }

    /// Records something that concerns no one guest.
    pub(crate) fn emit(&mut self, kind: Kind, now: Duration) {
        self.outbox.emit(kind, None, now);
    }

    /// Answers [`Action::Explain`].
    pub(crate) fn explain(&mut self, guest: GuestId, now: Duration, mut snapshot: Snapshot) {
        snapshot.describe_locks(&self.locks(now).states(guest));
        self.with_life(guest, now, |life, turn| life.explain(turn, snapshot));
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.finished.len() == self.guests.len()
    }
}
