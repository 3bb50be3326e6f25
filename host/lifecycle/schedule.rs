//! Timed events that have not yet fired.

use std::time::Duration;

use super::Meter;
use crate::scenario::{Stimulus, Trigger, When};

/// The triggers of one guest, or of the whole run.
#[derive(Debug, Default)]
pub(super) struct Schedule {
    /// In the order given, which breaks ties.
    pending: Vec<Trigger>,
    started: Option<Duration>,
    ready: Option<Duration>,
    done: Option<Duration>,
    /// What earlier lives used, since counts add up over lives.
    past_fuel: u64,
    past_calls: u64,
}

impl Schedule {
    pub(super) fn new(pending: Vec<Trigger>) -> Self {
        Self { pending, ..Self::default() }
    }

    pub(super) fn note_start(&mut self, now: Duration) {
        self.started.get_or_insert(now);
    }

    pub(super) fn note_ready(&mut self, now: Duration) {
        self.ready.get_or_insert(now);
    }

    pub(super) fn note_done(&mut self, now: Duration) {
        self.done.get_or_insert(now);
    }

    pub(super) fn pending(&self) -> &[Trigger] {
        &self.pending
    }

    pub(super) fn ready_at(&self) -> Option<Duration> {
        self.ready
    }

    pub(super) fn note_end(&mut self, now: Duration, meter: &Meter) {
        self.past_fuel += meter.fuel_at(now);
        self.past_calls += meter.calls();
    }

    /// Whether the guest has got as far as a trigger that counts its fuel or calls.
    pub(super) fn is_reached_by(&self, meter: &Meter) -> bool {
        let mut counting =
            self.pending.iter().filter(|trigger| matches!(trigger.when, When::Fuel(_) | When::Call(_)));
        counting.any(|trigger| self.due(trigger.when, Some(meter)).is_some())
    }

    /// `meter` is that of the life in progress, if any.
    #[inline]
    fn due(&self, when: When, meter: Option<&Meter>) -> Option<Duration> {
        match when {
            When::Time(delay) => self.started?.checked_add(delay.0),
            When::Ready(delay) => self.ready?.checked_add(delay.0),
            When::Done(delay) => self.done?.checked_add(delay.0),
            When::Fuel(fuel) => meter?.time_of_fuel(fuel.saturating_sub(self.past_fuel)),
            When::Call(call) => meter?.time_of_call(call.saturating_sub(self.past_calls)),
            When::Exit => None,
        }
    }

    /// The next trigger's time and position.
    fn next(&self, meter: Option<&Meter>) -> Option<(Duration, usize)> {
        let triggers = self.pending.iter().enumerate();
        triggers.filter_map(|(position, trigger)| Some((self.due(trigger.when, meter)?, position))).min()
    }

    #[inline]
    pub(super) fn next_due(&self, meter: Option<&Meter>) -> Option<Duration> {
        // Every host call asks, and most schedules are empty.
        if self.pending.is_empty() { None } else { self.next(meter).map(|(due, _)| due) }
    }

    pub(super) fn take_due(&mut self, now: Duration, meter: Option<&Meter>) -> Option<Stimulus> {
        let (_, position) = self.next(meter).filter(|(due, _)| *due <= now)?;
        Some(self.pending.remove(position).stimulus)
    }

    /// A power loss that was set for later than the guests lasted. It still reaches the disk.
    pub(super) fn take_late_power_loss(&mut self) -> Option<Stimulus> {
        let position =
            self.pending.iter().position(|trigger| matches!(trigger.stimulus, Stimulus::Power(_)))?;
        Some(self.pending.remove(position).stimulus)
    }
}
