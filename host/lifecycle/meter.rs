//! How much a life has computed.

use std::time::Duration;

use crate::record::nanos;

/// A life's fuel and host calls.
///
/// A simulated guest runs ahead of the clock until it next touches the world, so its latest fuel
/// is spread over a stretch of time, at one unit a nanosecond. That makes fuel exact at any moment
/// without stopping the guest there. A real guest's stretch has no length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Meter {
    fuel: u64,
    /// The part of `fuel` that is certainly in the past.
    settled: u64,
    calls: u64,
    /// How many times it has asked for more memory.
    pub(crate) growths: u32,
    /// When the guest will have burned all of `fuel`.
    until: Duration,
}

impl Meter {
    /// Notes that the guest's total will be `fuel` by the time `until`.
    pub(crate) fn burn(&mut self, now: Duration, fuel: u64, until: Duration) {
        (self.settled, self.fuel, self.until) = (self.fuel_at(now), fuel, until);
    }

    /// Notes that the guest makes a host call once it has burned its fuel.
    pub(crate) fn count_call(&mut self) {
        self.calls += 1;
    }

    pub(crate) fn calls(&self) -> u64 {
        self.calls
    }

    pub(crate) fn fuel_at(&self, now: Duration) -> u64 {
        self.fuel.saturating_sub(nanos::of(self.until.saturating_sub(now))).max(self.settled)
    }

    /// When the total reaches `fuel`, if the guest has got that far. It may be in the past.
    pub(super) fn time_of_fuel(&self, fuel: u64) -> Option<Duration> {
        self.fuel.checked_sub(fuel).map(|beyond| self.until.saturating_sub(Duration::from_nanos(beyond)))
    }

    /// When the guest is about to make this call, if it has got that far.
    pub(super) fn time_of_call(&self, call: u64) -> Option<Duration> {
        (self.calls >= call).then_some(self.until)
    }
}
