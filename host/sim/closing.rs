//! The stop that ends an execution whose guests would otherwise run for ever.

use std::time::Duration;

use super::machine::Machine;
use crate::record::{Cause, Deadline, Kind};
use crate::scenario::Stimulus;

/// When to send it. It also goes out as soon as every guest waits with no timer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Closing {
    /// For guests that never go quiet: how many host calls they get once the workload is done.
    pub(crate) linger: Option<u64>,
    /// A guest that never waits is never ready, so its workload would never be done.
    pub(crate) lingers_from_start: bool,
    /// The limits for guests that were expected to have ended or gone quiet by then.
    pub(crate) time: Duration,
    pub(crate) fuel: u64,
    pub(crate) calls: u64,
    /// What any drain may burn before it is cut short, deadline or not.
    pub(crate) drain_fuel: u64,
}

#[derive(Debug)]
pub(super) struct Closer {
    closing: Closing,
    /// An endless workload is never done, so readiness stands in.
    endless_workload: bool,
    lingering_since: Option<u64>,
    draining_since: Option<u64>,
    sent: bool,
    /// A limit was reached, so with larger ones the execution might have gone otherwise.
    pub(super) overran: bool,
}

impl Closer {
    pub(super) fn new(closing: Closing, endless_workload: bool) -> Self {
        Self {
            closing,
            endless_workload,
            lingering_since: None,
            draining_since: None,
            sent: false,
            overran: false,
        }
    }

    /// Returns whether it did something. `due` is when anything else next happens.
    pub(super) fn step_in(&mut self, machine: &mut Machine, due: Option<Duration>) -> bool {
        let Closing { linger, lingers_from_start, time, fuel, calls, drain_fuel } = self.closing;
        if machine.supervisor.is_draining() {
            let burned = machine.fuel - *self.draining_since.get_or_insert(machine.fuel);
            if burned > drain_fuel {
                self.overran = true;
                machine.supervisor.kill_all(&Cause::Deadline { deadline: Deadline::Horizon }, machine.now);
            }
            return burned > drain_fuel;
        }
        self.draining_since = None;

        let is_done = if self.endless_workload {
            machine.supervisor.ready_at().is_some()
        } else {
            machine.supervisor.is_workload_done()
        };
        if !(is_done || lingers_from_start) || machine.now < machine.frozen_until {
            self.lingering_since = None;
        }
        let lingered = machine.calls - *self.lingering_since.get_or_insert(machine.calls);
        let is_late = due.is_some_and(|due| due > machine.frozen_until.saturating_add(time));
        let overran = machine.fuel > fuel || machine.calls > calls || (is_late && linger.is_none());
        if self.sent
            || !(due.is_none() || overran || is_late || linger.is_some_and(|linger| lingered > linger))
        {
            return false;
        }
        (self.sent, self.overran) = (true, overran && due.is_some());
        machine.supervisor.emit(Kind::Closing { idle: due.is_none() }, machine.now);
        machine.supervisor.apply_to_all(Stimulus::Stop, machine.now);
        true
    }
}
