//! Signals and faults, for one guest or the whole run.

use std::time::Duration;

use super::Supervisor;
use crate::lifecycle::slot::Stage;
use crate::lifecycle::{Action, GuestId};
use crate::record::{Cause, Kind};
use crate::scenario::Stimulus;

impl Supervisor {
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
                if self.guests[guest].last.is_some() {
                    self.with_life(guest, now, |_, turn| turn.emit(Kind::RestartCancelled));
                }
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
            if is_stop && !self.order.may_stop(guest) {
                self.guests[guest].deferred_stop.get_or_insert(stimulus);
            } else {
                self.apply(guest, stimulus, now);
            }
        }
    }

    pub(super) fn apply(&mut self, guest: GuestId, stimulus: Stimulus, now: Duration) {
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
}
