//! All the guests of a run: their lives, their timed events and the stop of the whole.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use super::life::Rules;
use super::restart::{Backoff, Next};
use super::schedule::Schedule;
use super::{Action, GuestId, Life, Meter, Outbox, Remains, Turn, earliest};
use crate::Signal;
use crate::record::{Cause, Kind};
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
    guests: Vec<Slot>,
    /// Each guest's next due time, so that finding the first does not visit them all.
    agenda: BTreeSet<(Duration, GuestId)>,
    /// Triggers for the whole run. Any that count fuel or calls count the only guest's.
    schedule: Schedule,
    stopping: bool,
    not_ready: usize,
    /// Scripted clients that still have work to do.
    busy_clients: usize,
    /// Guests that will not live again, in the order in which they finished.
    finished: Vec<GuestId>,
}

#[derive(Debug)]
struct Slot {
    name: Arc<str>,
    life: Life,
    stage: Stage,
    schedule: Schedule,
    backoff: Backoff,
    on_agenda: Option<Duration>,
    last: Option<LastLife>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Starting {
        at: Duration,
    },
    Alive,
    /// Killed or ended, and perhaps still holding files.
    Reaping {
        until: Option<Duration>,
    },
    Finished,
}

#[derive(Debug)]
struct LastLife {
    cause: Cause,
    failed: bool,
    lasted: Duration,
}

impl Slot {
    fn meter(&self) -> Option<&Meter> {
        self.life.is_alive().then_some(&self.life.meter)
    }

    fn next_due(&self) -> Option<Duration> {
        let own = match self.stage {
            Stage::Starting { at } => Some(at),
            Stage::Alive => self.life.next_due(),
            Stage::Reaping { until } => until,
            Stage::Finished => return None,
        };
        earliest([own, self.schedule.next_due(self.meter())])
    }
}

impl Supervisor {
    /// `metered` says whether the world counts fuel. The first [`Self::tick`] starts the guests.
    pub(crate) fn new(scenario: &Scenario, plan: &[(Option<GuestId>, Trigger)], metered: bool) -> Self {
        let schedule = |own: &[Trigger], target| {
            let planned = plan.iter().filter(|(guest, _)| *guest == target).map(|(_, trigger)| trigger);
            Schedule::new(own.iter().chain(planned).copied().collect())
        };
        let slot = |(id, guest): (GuestId, &crate::scenario::Guest)| Slot {
            name: guest.name().into(),
            life: Life::unborn(Rules::new(guest, metered)),
            stage: Stage::Starting { at: Duration::ZERO },
            schedule: schedule(&guest.send, Some(id)),
            backoff: Backoff::new(guest),
            on_agenda: Some(Duration::ZERO),
            last: None,
        };
        let count = scenario.guests.len();
        Self {
            outbox: Outbox::default(),
            guests: scenario.guests.iter().enumerate().map(slot).collect(),
            agenda: (0..count).map(|guest| (Duration::ZERO, guest)).collect(),
            schedule: schedule(&scenario.send, None),
            stopping: false,
            not_ready: count,
            busy_clients: scenario.clients.len(),
            finished: Vec::new(),
        }
    }

    pub(crate) fn life(&self, guest: GuestId) -> &Life {
        &self.guests[guest].life
    }

    /// Lets a guest's life act, then takes account of whatever that changed.
    pub(crate) fn with_life<R>(
        &mut self,
        guest: GuestId,
        now: Duration,
        act: impl FnOnce(&mut Life, &mut Turn) -> R,
    ) -> R {
        let Slot { name, life, .. } = &mut self.guests[guest];
        let result = act(life, &mut Turn { now, guest, name, outbox: &mut self.outbox });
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
        }
        // A guest that has finished must not keep the rest from counting as ready.
        if (slot.life.is_ready() || slot.stage == Stage::Finished) && slot.schedule.ready_at().is_none() {
            slot.schedule.note_ready(now);
            self.not_ready -= 1;
            if self.not_ready == 0 {
                self.schedule.note_ready(now);
                self.note_if_done(now);
            }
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

    /// A scripted client has done its work.
    pub(crate) fn client_done(&mut self, now: Duration) {
        self.busy_clients -= 1;
        self.note_if_done(now);
    }

    fn note_if_done(&mut self, now: Duration) {
        if self.not_ready + self.busy_clients == 0 {
            self.schedule.note_done(now);
            for guest in 0..self.guests.len() {
                self.guests[guest].schedule.note_done(now);
                self.settle(guest, now);
            }
        }
    }

    /// When every guest had first been ready.
    pub(crate) fn ready_at(&self) -> Option<Duration> {
        self.schedule.ready_at()
    }

    /// When [`Self::tick`] next has something to do.
    pub(crate) fn next_due(&self) -> Option<Duration> {
        let first = self.agenda.first().map(|(due, _)| *due);
        earliest([first, self.schedule.next_due(self.guests[0].meter())]).filter(|_| !self.is_finished())
    }

    /// Does all that has come due.
    pub(crate) fn tick(&mut self, now: Duration) {
        self.schedule.note_start(now);
        while !self.is_finished() {
            if let Some(&(_, guest)) = self.agenda.first().filter(|(due, _)| *due <= now) {
                self.tick_guest(guest, now);
            } else if let Some(stimulus) = self.schedule.take_due(now, self.guests[0].meter()) {
                self.apply_to_all(stimulus, now);
            } else {
                break;
            }
        }
    }

    fn tick_guest(&mut self, guest: GuestId, now: Duration) {
        let slot = &mut self.guests[guest];
        match slot.stage {
            Stage::Starting { at } if at <= now => {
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

    /// Sends a signal to the whole run.
    pub(crate) fn signal_all(&mut self, signal: Signal, now: Duration) {
        self.apply_to_all(Stimulus::Signal(signal), now);
    }

    /// Ends the run at once, for a reason of the world's own.
    pub(crate) fn kill_all(&mut self, cause: &Cause, now: Duration) {
        self.stop(now);
        for guest in 0..self.guests.len() {
            self.with_life(guest, now, |life, turn| life.kill(turn, cause.clone()));
        }
    }

    fn stop(&mut self, now: Duration) {
        self.stopping = true;
        for guest in 0..self.guests.len() {
            if matches!(self.guests[guest].stage, Stage::Starting { .. }) {
                self.finish(guest, now);
            }
        }
    }

    fn apply_to_all(&mut self, stimulus: Stimulus, now: Duration) {
        match stimulus {
            Stimulus::Power(choice) => return self.cut_power(choice, now),
            Stimulus::Signal(signal) if signal.is_stop() => self.stop(now),
            Stimulus::Signal(_) | Stimulus::Fault(_) => {}
        }
        for guest in 0..self.guests.len() {
            self.apply(guest, stimulus, now);
        }
    }

    fn apply(&mut self, guest: GuestId, stimulus: Stimulus, now: Duration) {
        match stimulus {
            Stimulus::Power(choice) => self.cut_power(choice, now),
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

    /// The guest's code stopped at the time `stopped`. Only the first report of a life counts.
    pub(crate) fn ended(&mut self, guest: GuestId, stopped: Duration, remains: Remains) {
        let slot = &mut self.guests[guest];
        if slot.life.has_ended() {
            return;
        }
        let ending = slot.life.end(stopped, remains);
        let lasted = stopped.saturating_sub(slot.life.started());
        slot.last = Some(LastLife { cause: ending.cause.clone(), failed: ending.failed, lasted });
        slot.schedule.note_end(stopped, &slot.life.meter);
        self.schedule.note_end(stopped, &slot.life.meter);
        self.with_life(guest, stopped, |_, turn| turn.emit(Kind::Ended(Box::new(ending))));
    }

    /// All that the ended guest held is closed, so it may live again.
    pub(crate) fn reaped(&mut self, guest: GuestId, now: Duration) {
        let slot = &mut self.guests[guest];
        let (Stage::Reaping { .. }, Some(last)) = (slot.stage, &slot.last) else { return };
        match if self.stopping { Next::Rest } else { slot.backoff.after_life(last.lasted, last.failed) } {
            Next::Rest => self.finish(guest, now),
            Next::RestartAfter(delay) => {
                slot.stage = Stage::Starting { at: now + delay };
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

    fn finish(&mut self, guest: GuestId, now: Duration) {
        self.guests[guest].stage = Stage::Finished;
        self.finished.push(guest);
        self.settle(guest, now);
        if self.is_finished() {
            let schedules = self.guests.iter_mut().map(|slot| &mut slot.schedule).chain([&mut self.schedule]);
            let power_loss = schedules.filter_map(Schedule::take_late_power_loss).next();
            if let Some(power_loss) = power_loss {
                self.apply_to_all(power_loss, now);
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
