//! One life of a guest: starting, running, draining, ended.

use std::time::Duration;

use super::listeners::{Attention, ListenerId, Listeners};
use super::{Action, Meter, Turn, earliest};
use crate::Signal;
use crate::record::{Cause, Deadline, Drained, Ending, Kind, Snapshot};
use crate::scenario::Guest;

/// A stretch of computing this long between two waits is work, not polling.
const BUSY: Duration = Duration::from_millis(50);

/// The settings that a life is held to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    grace: Option<Duration>,
    max_grace: Duration,
    drain_fuel: Option<u64>,
    explain_after: Option<Duration>,
    start_timeout: Option<Duration>,
    watchdog: Option<Duration>,
    metered: bool,
}

impl Terms {
    pub(super) fn new(guest: &Guest, metered: bool) -> Self {
        let rules = guest.rules();
        Self {
            grace: rules.grace.0,
            max_grace: rules.max_grace.unwrap_or(rules.grace).or_forever(),
            start_timeout: guest.start_timeout.map(|span| span.0),
            watchdog: guest.watchdog.map(|span| span.0),
            drain_fuel: guest.drain_fuel,
            explain_after: guest.explain_after.map(|span| span.0),
            metered,
        }
    }
}

/// What is left of a drain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Budget {
    pub(crate) time: Option<Duration>,
    pub(crate) fuel: Option<u64>,
}

/// What only the world knows about a life that has stopped.
#[derive(Debug, Default)]
pub(crate) struct Remains {
    /// How the guest ended by itself. A kill that came first overrides it.
    pub(crate) cause: Option<Cause>,
    pub(crate) lost: Vec<String>,
    pub(crate) lost_count: u64,
    pub(crate) snapshot: Snapshot,
}

#[derive(Debug)]
pub(crate) struct Life {
    pub(crate) meter: Meter,
    terms: Terms,
    number: u32,
    started: Duration,
    ready: bool,
    /// When it last showed the watchdog that it was alive.
    heartbeat: Option<Duration>,
    listeners: Listeners,
    drain: Option<Drain>,
    declared_fault: bool,
    idle: Option<Idle>,
    /// The first decision to kill. Nothing later changes it.
    verdict: Option<Cause>,
    ended: bool,
}

#[derive(Clone, Copy, Debug)]
struct Drain {
    began: Duration,
    fuel_before: u64,
    grace: Option<Duration>,
    /// Nobody stopped the guest, so the drain is only worth telling of if it fails.
    routine: bool,
}

/// A stretch in which the guest has only slept and polled.
#[derive(Clone, Copy, Debug)]
struct Idle {
    since: Duration,
    /// When its last wait returned, or `None` while it waits.
    woke: Option<Duration>,
    explained: bool,
}

impl Life {
    /// The place of a guest that has not yet started. It counts as ended.
    pub(super) fn unborn(terms: Terms) -> Self {
        Self {
            meter: Meter::default(),
            terms,
            number: 0,
            started: Duration::ZERO,
            ready: false,
            heartbeat: None,
            listeners: Listeners::default(),
            drain: None,
            declared_fault: false,
            idle: None,
            verdict: None,
            ended: true,
        }
    }

    /// Replaces this life with the next.
    pub(super) fn start_next(&mut self, turn: &mut Turn) {
        *self = Self { number: self.number + 1, started: turn.now, ended: false, ..Self::unborn(self.terms) };
        turn.emit(Kind::Started { life: self.number });
        turn.ask(Action::Start);
    }

    pub(crate) fn number(&self) -> u32 {
        self.number
    }

    pub(crate) fn started(&self) -> Duration {
        self.started
    }

    pub(super) fn is_ready(&self) -> bool {
        self.ready
    }

    /// Whether the guest's code may still run.
    pub(crate) fn is_alive(&self) -> bool {
        !self.ended && self.verdict.is_none()
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn become_ready(&mut self, turn: &mut Turn) {
        if self.is_alive() && !std::mem::replace(&mut self.ready, true) {
            turn.emit(Kind::Ready);
            self.beat(turn);
        }
    }

    pub(crate) fn beat(&mut self, turn: &mut Turn) {
        self.heartbeat = Some(turn.now);
    }

    pub(crate) fn listen(&mut self, signals: &[Signal]) -> ListenerId {
        self.listeners.add(signals)
    }

    pub(crate) fn stop_listening(&mut self, turn: &mut Turn, listener: ListenerId) {
        let signals = self.listeners.remove(listener);
        if !signals.is_empty() {
            turn.emit(Kind::SignalsDiscarded { signals });
        }
    }

    pub(crate) fn has_signal(&mut self, listener: ListenerId) -> bool {
        self.listeners.has_unread(listener)
    }

    pub(crate) fn next_signal(&mut self, turn: &mut Turn, listener: ListenerId) -> Option<Signal> {
        self.listeners.next(listener).inspect(|&signal| turn.emit(Kind::SignalRead { signal }))
    }

    pub(super) fn signal(&mut self, turn: &mut Turn, signal: Signal) {
        if !self.is_alive() {
            return;
        }
        let heard = self.listeners.deliver(signal);
        turn.emit(Kind::Signal { signal, heard });
        if !heard {
            return self.kill(turn, Cause::Signal { signal });
        }
        if signal.is_stop() {
            self.begin_drain(turn);
        }
        turn.ask(Action::Wake);
    }

    /// The guest declares a fault. The life has now failed, however cleanly it goes on to drain.
    pub(crate) fn declare_fault(&mut self, turn: &mut Turn, reason: String) {
        self.declared_fault = true;
        turn.emit(Kind::Stopping { reason });
        self.begin_drain(turn);
    }

    /// The host has no more use for a plugin's instance. What it still does is held to a drain's deadline.
    pub(crate) fn retire(&mut self, turn: &mut Turn) {
        self.drain_from(turn.now);
    }

    /// The same, since a newer version has taken its place.
    pub(crate) fn be_replaced(&mut self, turn: &mut Turn) {
        if self.is_alive() {
            turn.emit(Kind::Replaced);
            self.retire(turn);
        }
    }

    fn begin_drain(&mut self, turn: &mut Turn) {
        let drain = self.drain_from(turn.now);
        if std::mem::take(&mut drain.routine) {
            turn.emit(Kind::Draining { grace: drain.grace, fuel: self.terms.drain_fuel });
        }
    }

    fn drain_from(&mut self, began: Duration) -> &mut Drain {
        let fuel_before = self.meter.fuel_at(began);
        self.drain.get_or_insert(Drain { began, fuel_before, grace: self.terms.grace, routine: true })
    }

    pub(crate) fn attention(&self) -> Attention {
        self.listeners.attention()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.drain.is_some() && self.is_alive()
    }

    pub(crate) fn remaining(&mut self, now: Duration) -> Option<Budget> {
        self.listeners.note_look();
        self.drain.map(|_| Budget {
            time: self.time_deadline().map(|deadline| deadline.saturating_sub(now)),
            fuel: self.fuel_deadline().map(|deadline| deadline.saturating_sub(self.meter.fuel_at(now))),
        })
    }

    /// Adds to the time of a drain in progress, as far as the cap allows.
    pub(crate) fn extend(&mut self, turn: &mut Turn, more: Duration) -> Budget {
        if let Some(Drain { grace: Some(grace), .. }) = &mut self.drain {
            let extended = grace.saturating_add(more).min(self.terms.max_grace);
            if extended > *grace {
                *grace = extended;
                turn.emit(Kind::Extended { grace: extended });
            }
        }
        self.remaining(turn.now).unwrap_or_default()
    }

    /// The guest is about to wait. `progressed` says whether it has done work since its last wait.
    pub(crate) fn begin_wait(&mut self, now: Duration, progressed: bool) {
        let was_busy = |idle: &Idle| idle.woke.is_some_and(|woke| now.saturating_sub(woke) >= BUSY);
        self.idle = Some(match self.idle {
            Some(idle) if !progressed && !was_busy(&idle) => Idle { woke: None, ..idle },
            _ => Idle { since: now, woke: None, explained: false },
        });
    }

    pub(crate) fn end_wait(&mut self, now: Duration) {
        if let Some(idle) = &mut self.idle {
            idle.woke = Some(now);
        }
    }

    pub(super) fn explain(&self, turn: &mut Turn, snapshot: Snapshot) {
        if let Some(idle) = self.idle.filter(|_| !self.ended) {
            let snapshot = Box::new(Snapshot { unread: self.listeners.unread(), ..snapshot });
            turn.emit(Kind::Idle { duration: turn.now.saturating_sub(idle.since), snapshot });
        }
    }

    pub(crate) fn kill(&mut self, turn: &mut Turn, cause: Cause) {
        if self.is_alive() {
            self.verdict = Some(cause);
            turn.ask(Action::Kill);
        }
    }

    fn time_deadline(&self) -> Option<Duration> {
        self.drain.and_then(|drain| drain.began.checked_add(drain.grace?))
    }

    fn fuel_deadline(&self) -> Option<u64> {
        self.drain.and_then(|drain| drain.fuel_before.checked_add(self.terms.drain_fuel?))
    }

    pub(super) fn fuel_runs_out(&self) -> Option<Duration> {
        self.fuel_deadline().and_then(|fuel| self.meter.time_of_fuel(fuel))
    }

    /// A drain has a deadline of its own, which takes the place of this one and the watchdog's.
    fn start_deadline(&self) -> Option<Duration> {
        self.started.checked_add(self.terms.start_timeout?).filter(|_| !self.ready && self.drain.is_none())
    }

    fn watchdog_deadline(&self) -> Option<Duration> {
        self.heartbeat?.checked_add(self.terms.watchdog?).filter(|_| self.drain.is_none())
    }

    fn explanation_due(&self) -> Option<Duration> {
        let idle = self.idle.filter(|idle| idle.woke.is_none() && !idle.explained)?;
        idle.since.checked_add(self.terms.explain_after?)
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        earliest([
            self.time_deadline(),
            self.fuel_runs_out(),
            self.start_deadline(),
            self.watchdog_deadline(),
            self.explanation_due(),
        ])
        .filter(|_| self.is_alive())
    }

    /// Does whatever has come due.
    pub(super) fn tick(&mut self, turn: &mut Turn) {
        let now = turn.now;
        let is_due = |due: Option<Duration>| due.is_some_and(|due| due <= now);
        if is_due(self.fuel_runs_out()) {
            self.kill(turn, Cause::Deadline { deadline: Deadline::Fuel });
        } else if is_due(self.time_deadline()) {
            self.kill(turn, Cause::Deadline { deadline: Deadline::Grace });
        } else if is_due(self.start_deadline()) {
            self.kill(turn, Cause::Deadline { deadline: Deadline::Start });
        } else if is_due(self.watchdog_deadline()) {
            self.kill(turn, Cause::Watchdog);
        } else if is_due(self.explanation_due()) && self.is_alive() {
            self.idle = self.idle.map(|idle| Idle { explained: true, ..idle });
            turn.ask(Action::Explain);
        }
    }

    /// Closes the life, whose code stopped at the time `stopped`.
    pub(super) fn end(&mut self, stopped: Duration, remains: Remains) -> Ending {
        self.ended = true;
        let cause = self.verdict.take().or(remains.cause).unwrap_or(Cause::Signal { signal: Signal::Kill });
        let status = cause.status();
        Ending {
            cause,
            status,
            failed: status != 0 || self.declared_fault,
            life: self.number,
            drain: self.drain.filter(|drain| !drain.routine || status != 0).map(|drain| Drained {
                time: stopped.saturating_sub(drain.began),
                fuel: self
                    .terms
                    .metered
                    .then(|| self.meter.fuel_at(stopped).saturating_sub(drain.fuel_before)),
            }),
            lost: remains.lost,
            lost_count: remains.lost_count,
            snapshot: Snapshot { unread: self.listeners.unread(), ..remains.snapshot },
        }
    }
}
