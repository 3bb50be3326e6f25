//! The faults that have to be run to know what they do, at each point where they could differ.

use std::time::Duration;

use super::baseline::Baseline;
use super::ran::Ran;
use super::stage::Stage;
use super::story::{Act, Injection};
use crate::Signal;
use crate::lifecycle::GuestId;
use crate::record::Kind;
use crate::scenario::fuzz::Family;
use crate::scenario::{Fault, IoError, Span, Stimulus, When};
use crate::sim::trace::{Needs, Step};

/// Long enough to change the guests' order, to pass a short timeout, and to make a lock look stale.
const FREEZES: [Duration; 3] =
    [Duration::from_millis(1), Duration::from_secs(1), Duration::from_secs(15 * 60)];

/// The points of an act from its last fault on.
pub(super) struct Points<'a> {
    pub(super) stage: &'a Stage,
    pub(super) baseline: &'a Baseline,
    pub(super) ran: &'a Ran,
    /// The first step that may be given another fault.
    pub(super) from: usize,
    pub(super) brute_force: bool,
}

/// The first step at or after the act's last fault.
pub(super) fn first_free_step(act: &Act, ran: &Ran) -> usize {
    let Some(Injection { guest, send }) = act.faults.last() else { return 0 };
    let has_fired = |step: &Step| match send.when {
        When::Call(call) => step.guest == *guest && step.call.is_none_or(|own| own >= call),
        When::Time(time) => step.at >= time.0,
        _ => false,
    };
    ran.trace.steps.iter().position(has_fired).unwrap_or(ran.trace.steps.len())
}

impl Points<'_> {
    /// Each family earliest first, and the families in turn, so that a short campaign tries them all.
    pub(super) fn faults(&self) -> Vec<Injection> {
        let guests = || 0..self.stage.scenario.guests.len();
        let family = |family, of: fn(&Self, GuestId) -> Vec<Injection>| {
            let faults: Vec<_> =
                guests().filter(|_| self.stage.tries(family)).flat_map(|guest| of(self, guest)).collect();
            faults.into_iter().enumerate()
        };
        let mut faults: Vec<_> = family(Family::Signal, Self::signals)
            .chain(family(Family::Kill, Self::kills))
            .chain(family(Family::Io, Self::errors))
            .chain(family(Family::Memory, Self::refusals))
            .chain(family(Family::Freeze, Self::freezes))
            .collect();
        faults.sort_by_key(|(rank, _)| *rank);
        faults.into_iter().map(|(_, fault)| fault).collect()
    }

    /// Whether a signal that is not heard can do nothing that a kill would not, so the disk's log says it all.
    pub(super) fn signals_only_kill(&self) -> bool {
        let is_deaf = self.baseline.listeners.is_empty()
            && self.ran.trace.steps.iter().all(|step| step.attention.is_deaf());
        let has_work = !self.stage.scenario.clients.is_empty()
            || self.ran.has(|kind| matches!(kind, Kind::TaskStarted(_)));
        is_deaf && !has_work && self.stage.is_single() && !self.brute_force
    }

    /// A guest's calls that may be given a fault, each with its number and the guest's step before it.
    fn calls(&self, guest: GuestId) -> impl Iterator<Item = (u64, &Step, Option<&Step>)> {
        let own = self.ran.trace.steps.iter().skip(self.from).filter(move |step| step.guest == guest);
        let with_previous = own.scan(None, |previous, step| Some((step, previous.replace(step))));
        with_previous.filter_map(|(step, previous)| Some((step.call?, step, previous)))
    }

    /// The moments within a guest's waits, each with the step that is waiting.
    fn moments(&self, guest: GuestId) -> impl Iterator<Item = (When, &Step)> {
        let moments = self
            .ran
            .trace
            .moments
            .iter()
            .filter(move |moment| moment.guest == guest && moment.steps > self.from);
        moments.map(|moment| (When::Time(Span(moment.time)), &self.ran.trace.steps[moment.step]))
    }

    fn signals(&self, guest: GuestId) -> Vec<Injection> {
        if self.signals_only_kill() {
            return Vec::new();
        }
        let is_alone = self.stage.is_single() && self.stage.scenario.clients.is_empty();
        let differs = |signal, step: &Step, previous: &Step| match step.attention.hears(signal) {
            // It cannot tell when a signal came between one look and the next. The earliest leaves it the least time.
            true => step.attention != previous.attention,
            false => {
                !is_alone
                    || previous.attention.hears(signal)
                    || (step.position, step.events) != (previous.position, previous.events)
            }
        };
        let calls = self.calls(guest).map(|(call, step, previous)| (When::Call(call), step, previous));
        let mut faults = Vec::new();
        for (when, step, previous) in calls.chain(self.moments(guest).map(|(when, step)| (when, step, None)))
        {
            let is_worth_trying = |signal: &Signal| match signal {
                _ if step.attention.hears(*signal) => true,
                Signal::Terminate => true,
                // When neither is heard, it does just what TERM does.
                Signal::Interrupt => self.brute_force || step.attention.hears(Signal::Terminate),
                _ => false,
            };
            let is_new = |signal: &Signal| {
                self.brute_force
                    || previous.is_none_or(|previous| {
                        differs(*signal, step, previous) || step.attention != previous.attention
                    })
            };
            let signals = Signal::ALL.into_iter().filter(is_worth_trying).filter(is_new);
            faults.extend(signals.map(|signal| Injection::new(guest, Stimulus::Signal(signal), when)));
        }
        faults
    }

    /// A lone guest's kills come from the disk's log. One among several leaves the others running.
    fn kills(&self, guest: GuestId) -> Vec<Injection> {
        let points = self
            .calls(guest)
            .map(|(call, ..)| When::Call(call))
            .chain(self.moments(guest).map(|(when, _)| when));
        let points = points.filter(|_| !self.stage.is_single() || self.brute_force);
        points.map(|when| Injection::new(guest, Stimulus::Signal(Signal::Kill), when)).collect()
    }

    fn errors(&self, guest: GuestId) -> Vec<Injection> {
        let mut faults = Vec::new();
        for (call, step, _) in self.calls(guest) {
            for (error, needs) in [(IoError::Io, Needs::Device), (IoError::NoSpace, Needs::Space)] {
                if self.brute_force || step.needs >= Some(needs) {
                    faults.extend([false, true].map(|lasting| {
                        Injection::new(guest, Stimulus::Fault(Fault::Io { error, lasting }), When::Call(call))
                    }));
                }
            }
        }
        faults
    }

    fn refusals(&self, guest: GuestId) -> Vec<Injection> {
        let own = self.ran.trace.steps.iter().skip(self.from).filter(|step| step.guest == guest);
        let at_start = own
            .clone()
            .next()
            .filter(|first| self.from == 0 && first.growths > 0)
            .map(|_| When::Time(Span::default()));
        let grew = own
            .clone()
            .zip(own.skip(1))
            .filter(|(step, next)| self.brute_force || next.growths > step.growths);
        let points = at_start.into_iter().chain(grew.filter_map(|(step, _)| step.call.map(When::Call)));
        points.map(|when| Injection::new(guest, Stimulus::Fault(Fault::Memory), when)).collect()
    }

    fn freezes(&self, guest: GuestId) -> Vec<Injection> {
        let freeze = |call| {
            FREEZES.map(|length| {
                Injection::new(guest, Stimulus::Fault(Fault::Freeze(Span(length))), When::Call(call))
            })
        };
        self.calls(guest).filter(|_| !self.stage.is_single()).flat_map(|(call, ..)| freeze(call)).collect()
    }
}
