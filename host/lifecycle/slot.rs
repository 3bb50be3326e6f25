//! One guest's place in a run, across its lives.

use std::collections::BTreeMap;
use std::time::Duration;

use super::life::Terms;
use super::restart::Backoff;
use super::schedule::Schedule;
use super::{Life, Meter, Ticket, earliest};
use crate::Signal;
use crate::record::{Cause, LockState};
use crate::scenario::{Guest, Stimulus};

#[derive(Debug)]
pub(super) struct Slot {
    pub(super) life: Life,
    pub(super) stage: Stage,
    pub(super) schedule: Schedule,
    pub(super) backoff: Backoff,
    pub(super) stop_signal: Signal,
    /// A stop of the whole run that is waiting for its dependents to finish.
    pub(super) deferred_stop: Option<Stimulus>,
    /// Its claims on locks as they stood when it was killed, for the report of its ending.
    pub(super) last_claims: BTreeMap<Ticket, LockState>,
    pub(super) last: Option<LastLife>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// With no time, it is waiting for its dependencies.
    Starting {
        at: Option<Duration>,
    },
    Alive,
    /// Killed or ended, and perhaps still holding files.
    Reaping {
        until: Option<Duration>,
    },
    Finished,
}

#[derive(Debug)]
pub(super) struct LastLife {
    pub(super) cause: Cause,
    pub(super) failed: bool,
}

impl Slot {
    pub(super) fn new(guest: &Guest, may_start: bool, schedule: Schedule, metered: bool) -> Self {
        let (rules, start) = (guest.rules(), may_start.then_some(Duration::ZERO));
        Self {
            life: Life::unborn(Terms::new(guest, metered)),
            stage: Stage::Starting { at: start },
            schedule,
            backoff: Backoff::new(rules),
            stop_signal: rules.stop_signal,
            deferred_stop: None,
            last_claims: BTreeMap::new(),
            last: None,
        }
    }

    /// The meter of the life in progress.
    pub(super) fn meter(&self) -> Option<&Meter> {
        self.life.is_alive().then_some(&self.life.meter)
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        let own = match self.stage {
            Stage::Starting { at } => at,
            Stage::Alive => self.life.next_due(),
            Stage::Reaping { until } => until,
            Stage::Finished => return None,
        };
        earliest([own, self.schedule.next_due(self.meter())])
    }
}
