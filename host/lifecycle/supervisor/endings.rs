//! What follows the end of a life: reaping, then a restart or the guest's finish.

use std::time::Duration;

use super::Supervisor;
use crate::lifecycle::restart::Next;
use crate::lifecycle::schedule::Schedule;
use crate::lifecycle::slot::{LastLife, Stage};
use crate::lifecycle::{GuestId, Remains};
use crate::record::{Cause, Kind};
use crate::scenario::Trigger;

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// The status of the guest's last life, or of the first guest whose last life failed.
    pub status: u8,
    /// The cause of that status.
    pub cause: Cause,
    /// The signals and faults whose moment never came.
    pub unsent: Vec<Trigger>,
}

impl Supervisor {
    /// The guest's code stopped at the time `stopped`. Only the first report of a life counts.
    pub(crate) fn ended(&mut self, guest: GuestId, stopped: Duration, mut remains: Remains) {
        if self.guests[guest].life.has_ended() {
            return;
        }
        let claims = match self.guests[guest].stage {
            Stage::Alive => self.locks(stopped).states(guest),
            _ => std::mem::take(&mut self.guests[guest].last_claims),
        };
        remains.snapshot.describe_locks(&claims);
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
        self.locks(now).release_all(guest);
        let slot = &mut self.guests[guest];
        let (Stage::Reaping { .. }, Some(last)) = (slot.stage, &slot.last) else { return };
        let failed = last.failed;
        let next = match self.stopping {
            true => Next::Rest,
            false => slot.backoff.after_life(slot.life.started(), now, failed),
        };
        // One that exits cleanly without being ready was a step to be done first, such as a migration.
        if !failed {
            self.note_ready(guest, now);
        }
        match next {
            Next::Rest => self.finish(guest, now),
            Next::RestartAfter(delay) => {
                self.guests[guest].stage = Stage::Starting { at: Some(now.saturating_add(delay)) };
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

    /// The guest will not live again. If it was never ready, those that come after it will not live at all.
    pub(super) fn finish(&mut self, first: GuestId, now: Duration) {
        self.guests[first].stage = Stage::Finished;
        let mut finishing = vec![first];
        while let Some(guest) = finishing.pop() {
            self.finished.push(guest);
            if !self.stopping && self.guests[guest].schedule.ready_at().is_none() {
                finishing.extend(self.cancel_dependents(guest, now));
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

    /// Returns those that had not already finished.
    fn cancel_dependents(&mut self, guest: GuestId, now: Duration) -> Vec<GuestId> {
        let mut dependents = self.order.dependents(guest).to_vec();
        dependents.retain(|dependent| self.guests[*dependent].stage != Stage::Finished);
        for &dependent in &dependents {
            self.guests[dependent].stage = Stage::Finished;
            let dependency = self.names[guest].clone();
            self.with_life(dependent, now, |_, turn| turn.emit(Kind::NotStarted { dependency }));
        }
        dependents
    }

    fn pass_on_stop(&mut self, finished: GuestId, now: Duration) {
        for dependency in self.order.note_finished(finished) {
            if let Some(stop) = self.guests[dependency].deferred_stop.take() {
                self.apply(dependency, stop, now);
            }
        }
    }

    /// How the run ended, once it has.
    pub(crate) fn outcome(&self) -> Outcome {
        let lives = self.finished.iter().filter_map(|guest| self.guests[*guest].last.as_ref());
        let cause = lives.map(|last| &last.cause).find(|cause| cause.status() != 0);
        let cause = cause.cloned().unwrap_or(Cause::Exit { code: 0 });
        let schedules = self.guests.iter().map(|slot| &slot.schedule).chain([&self.schedule]);
        Outcome {
            status: cause.status(),
            cause,
            unsent: schedules.flat_map(Schedule::pending).copied().collect(),
        }
    }
}
