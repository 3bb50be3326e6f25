//! All the guests of a run: their lives, their order, their timed events and the stop of the whole.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::locks::{Locks, LocksNow};
use super::restart::Next;
use super::schedule::Schedule;
use super::slot::{LastLife, Slot, Stage};
use super::{Action, GuestId, Life, Meter, Outbox, Remains, Turn, earliest};
use crate::record::{Cause, Kind, Snapshot, Thing};
use crate::scenario::{Scenario, Stimulus, Trigger};

/// How long a stopped guest's file operations may take to return.
const REAPING_LIMIT: Duration = Duration::from_secs(2);

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The status of the guest's last life, or of the first guest whose last life failed.
    pub status: u8,
    /// The cause of that status.
    pub cause: Cause,
}

#[derive(Debug)]
pub(crate) struct Supervisor {
    pub(crate) outbox: Outbox,
    names: Vec<Arc<str>>,
    guests: Vec<Slot>,
    locks: Locks,
    /// Each guest's next due time, so that finding the first does not visit them all.
    agenda: BTreeSet<(Duration, GuestId)>,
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
        let settings = scenario.guests.iter().zip(scenario.dependencies()).enumerate();
        let mut guests: Vec<_> = settings
            .map(|(id, (guest, after))| Slot::new(guest, after, schedule(&guest.send, Some(id)), metered))
            .collect();
        for dependent in 0..guests.len() {
            for dependency in guests[dependent].dependencies.clone() {
                guests[dependency].dependents.push(dependent);
                guests[dependency].dependents_not_finished += 1;
            }
        }
        Self {
            outbox: Outbox::default(),
            names: scenario.guests.iter().map(|guest| guest.name().into()).collect(),
            locks: Locks::default(),
            agenda: guests
                .iter()
                .zip(0..)
                .filter_map(|(slot, guest)| Some((slot.on_agenda?, guest)))
                .collect(),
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
        if slot.life.watches_meter() || slot.schedule.watches_meter() {
            self.settle(guest, now);
        }
    }

    fn settle(&mut self, guest: GuestId, now: Duration) {
        let slot = &mut self.guests[guest];
        if slot.stage == Stage::Alive && !slot.life.is_alive() {
            slot.stage = Stage::Reaping { until: Some(now + REAPING_LIMIT) };
            self.locks(now).release_all(guest, false);
        }
        if self.guests[guest].life.is_ready() {
            self.note_ready(guest, now);
        }
        let slot = &mut self.guests[guest];
        let due = slot.next_due();
        if due != slot.on_agenda {
            if let Some(old) = std::mem::replace(&mut slot.on_agenda, due) {
                self.agenda.remove(&(old, guest));
            }
            self.agenda.extend(due.map(|due| (due, guest)));
        }
    }

    /// The guest is ready, or has finished and so must hold up nobody. Only the first time counts.
    fn note_ready(&mut self, guest: GuestId, now: Duration) {
        if self.guests[guest].schedule.ready_at().is_some() {
            return;
        }
        self.guests[guest].schedule.note_ready(now);
        for dependent in self.guests[guest].dependents.clone() {
            let slot = &mut self.guests[dependent];
            slot.dependencies_not_ready -= 1;
            if slot.dependencies_not_ready == 0 && slot.stage == (Stage::Starting { at: None }) {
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
        let first = self.agenda.first().map(|(due, _)| *due);
        earliest([first, self.schedule.next_due(self.guests[0].meter()), self.locks.next_due()])
            .filter(|_| !self.is_finished())
    }

    /// Does all that has come due.
    pub(crate) fn tick(&mut self, now: Duration) {
        self.schedule.note_start(now);
        while !self.is_finished() {
            if let Some(&(_, guest)) = self.agenda.first().filter(|(due, _)| *due <= now) {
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

    /// Ends the run at once, for a reason of the world's own.
    pub(crate) fn kill_all(&mut self, cause: &Cause, now: Duration) {
        for guest in 0..self.guests.len() {
            self.with_life(guest, now, |life, turn| life.kill(turn, cause.clone()));
        }
        self.start_nothing_more(now);
    }

    fn start_nothing_more(&mut self, now: Duration) {
        self.stopping = true;
        for guest in 0..self.guests.len() {
            if matches!(self.guests[guest].stage, Stage::Starting { .. }) {
                self.finish(guest, now);
            }
        }
    }

    /// Applies a stimulus to the whole run. A stop reaches a guest once its dependents have finished.
    pub(crate) fn apply_to_all(&mut self, stimulus: Stimulus, now: Duration) {
        let is_stop = match stimulus {
            Stimulus::Power(choice) => return self.cut_power(choice, now),
            Stimulus::Signal(signal) => signal.is_stop(),
            Stimulus::Stop => true,
            Stimulus::Fault(_) => false,
        };
        if is_stop {
            self.start_nothing_more(now);
        }
        for guest in 0..self.guests.len() {
            let slot = &mut self.guests[guest];
            match stimulus {
                _ if !is_stop || slot.dependents_not_finished == 0 => self.apply(guest, stimulus, now),
                Stimulus::Signal(signal) => slot.deferred_stop = slot.deferred_stop.or(Some(signal)),
                _ => slot.deferred_stop = slot.deferred_stop.or(Some(slot.stop_signal)),
            }
        }
    }

    fn apply(&mut self, guest: GuestId, stimulus: Stimulus, now: Duration) {
        match stimulus {
            Stimulus::Power(choice) => self.cut_power(choice, now),
            Stimulus::Stop => self.apply(guest, Stimulus::Signal(self.guests[guest].stop_signal), now),
            Stimulus::Signal(signal) => self.with_life(guest, now, |life, turn| life.signal(turn, signal)),
            Stimulus::Fault(fault) => self.with_life(guest, now, |life, turn| {
                if life.is_alive() {
                    turn.emit(Kind::Fault { fault: stimulus });
                    turn.ask(|guest| Action::Inject(guest, fault));
                }
            }),
        }
    }

    /// The guests share one machine, so a power loss takes them all.
    fn cut_power(&mut self, choice: Option<u64>, now: Duration) {
        self.emit(Kind::Fault { fault: Stimulus::Power(choice) }, now);
        self.outbox.actions.push_back(Action::CutPower(choice));
        for guest in 0..self.guests.len() {
            self.with_life(guest, now, |life, turn| life.kill(turn, Cause::PowerLoss));
        }
    }

    /// Records something that concerns no one guest.
    pub(crate) fn emit(&mut self, kind: Kind, now: Duration) {
        self.outbox.emit(kind, None, now);
    }

    /// Answers [`Action::Explain`].
    pub(crate) fn explain(&mut self, guest: GuestId, now: Duration, mut snapshot: Snapshot) {
        self.describe_locks(&mut snapshot, now);
        self.with_life(guest, now, |life, turn| life.explain(turn, snapshot));
    }

    fn describe_locks(&mut self, snapshot: &mut Snapshot, now: Duration) {
        for handle in &mut snapshot.open {
            if let Thing::Lock { ticket, state, .. } = &mut handle.thing {
                *state = self.locks(now).state(*ticket);
            }
        }
    }

    /// The guest's code stopped at the time `stopped`. Only the first report of a life counts.
    pub(crate) fn ended(&mut self, guest: GuestId, stopped: Duration, mut remains: Remains) {
        if self.guests[guest].life.has_ended() {
            return;
        }
        self.describe_locks(&mut remains.snapshot, stopped);
        let slot = &mut self.guests[guest];
        let ending = slot.life.end(stopped, remains);
        slot.last = Some(LastLife { cause: ending.cause.clone(), failed: ending.failed });
        slot.schedule.note_end(stopped, &slot.life.meter);
        if guest == 0 {
            self.schedule.note_end(stopped, &slot.life.meter);
        }
        self.with_life(guest, stopped, |_, turn| turn.emit(Kind::Ended(Box::new(ending))));
    }

    /// All that the ended guest held is closed, so its locks pass on and it may live again.
    pub(crate) fn reaped(&mut self, guest: GuestId, now: Duration) {
        self.locks(now).release_all(guest, true);
        let slot = &mut self.guests[guest];
        let (Stage::Reaping { .. }, Some(last)) = (slot.stage, &slot.last) else { return };
        match if self.stopping {
            Next::Rest
        } else {
            slot.backoff.after_life(slot.life.started(), now, last.failed)
        } {
            Next::Rest => self.finish(guest, now),
            Next::RestartAfter(delay) => {
                slot.stage = Stage::Starting { at: Some(now + delay) };
                self.with_life(guest, now, |_, turn| turn.emit(Kind::Restarting { delay }));
            }
            Next::GiveUp { restarts } => {
                self.with_life(guest, now, |_, turn| turn.emit(Kind::CrashLoop { restarts }));
                self.finish(guest, now);
            }
        }
    }

    /// Answers [`Action::Abandon`]. A new life could race the old one's files, so there is none.
    pub(crate) fn stalled(&mut self, guest: GuestId, now: Duration) {
        if self.guests[guest].stage == (Stage::Reaping { until: None }) {
            self.with_life(guest, now, |_, turn| turn.emit(Kind::ReapingStalled));
            self.finish(guest, now);
        }
    }

    fn finish(&mut self, first: GuestId, now: Duration) {
        self.guests[first].stage = Stage::Finished;
        let mut finishing = vec![first];
        while let Some(guest) = finishing.pop() {
            self.finished.push(guest);
            let slot = &self.guests[guest];
            // One that exits cleanly without being ready was a step to be done first, such as a migration.
            if !self.stopping
                && slot.schedule.ready_at().is_none()
                && slot.last.as_ref().is_none_or(|last| last.failed)
            {
                for dependent in slot.dependents.clone() {
                    if std::mem::replace(&mut self.guests[dependent].stage, Stage::Finished)
                        != Stage::Finished
                    {
                        let dependency = self.names[guest].clone();
                        self.with_life(dependent, now, |_, turn| turn.emit(Kind::NotStarted { dependency }));
                        finishing.push(dependent);
                    }
                }
            }
            self.note_ready(guest, now);
            self.settle(guest, now);
            self.pass_on_stop(guest, now);
        }
        if self.is_finished() {
            let schedules = self.guests.iter_mut().map(|slot| &mut slot.schedule).chain([&mut self.schedule]);
            let power_loss = schedules.filter_map(Schedule::take_late_power_loss).next();
            power_loss.into_iter().for_each(|power_loss| self.apply_to_all(power_loss, now));
        }
    }

    fn pass_on_stop(&mut self, finished: GuestId, now: Duration) {
        for dependency in self.guests[finished].dependencies.clone() {
            let slot = &mut self.guests[dependency];
            slot.dependents_not_finished -= 1;
            if let Some(signal) = slot.deferred_stop.filter(|_| slot.dependents_not_finished == 0) {
                self.apply(dependency, Stimulus::Signal(signal), now);
            }
        }
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.finished.len() == self.guests.len()
    }

    /// How the run ended, once it has.
    pub(crate) fn outcome(&self) -> Outcome {
        let lives = self.finished.iter().filter_map(|guest| self.guests[*guest].last.as_ref());
        let cause = lives.map(|last| &last.cause).find(|cause| cause.status() != 0);
        let cause = cause.cloned().unwrap_or(Cause::Exit { code: 0 });
        Outcome { status: cause.status(), cause }
    }
}
