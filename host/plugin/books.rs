//! What a pool has and owes, and what it should do next.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::keeper::Keeper;
use super::lease::Lease;
use super::site::Site;
use super::version::{Begun, Instance, Version};
use super::{CallError, Ended, Host};
use crate::Signal;
use crate::guest::Reason;
use crate::lifecycle::{Backoff, Next};
use crate::scenario::{Restart, Rules};

/// Even under a policy with no delay, starts that fail must not spin.
const LEAST_BACKOFF: Duration = Duration::from_millis(2);

pub(super) type Waiter<H, E> = oneshot::Sender<Result<Lease<H, E>, CallError>>;

pub(super) struct Books<H: Host, E: Send + 'static> {
    pub(super) supply: Supply<H, E>,
    pub(super) waiting: VecDeque<Waiter<H, E>>,
    pub(super) stop: Option<Stop>,
}

/// The instances of the current version.
pub(super) struct Supply<H, E> {
    pub(super) version: Arc<Version>,
    pub(super) idle: Vec<Box<Instance<H, E>>>,
    /// All that have begun and not ended, and those among them that are not yet ready.
    pub(super) living: usize,
    pub(super) starting: usize,
    /// How many there have been at once. One that ends is replaced without waiting for a call to need it.
    wanted: usize,
    pub(super) setback: Option<Setback>,
}

/// The latest start failed.
pub(super) struct Setback {
    ended: Box<Ended>,
    backoff: Backoff,
    until: Duration,
}

pub(super) struct Stop {
    pub(super) signal: Signal,
    pub(super) at: Duration,
    pub(super) refuses_calls: bool,
    /// Every instance that has lived since.
    pub(super) keepers: Vec<Arc<Keeper>>,
    /// Those that had already ended. They are waited for, but how they ended is no part of the stop.
    pub(super) unreaped: Vec<Arc<Keeper>>,
}

impl<H, E> Supply<H, E> {
    pub(super) fn of(first: Box<Instance<H, E>>) -> Self {
        let version = first.life.version.clone();
        Self { version, idle: vec![first], living: 1, starting: 0, wanted: 1, setback: None }
    }

    pub(super) fn is_of(&self, life: &Begun) -> bool {
        Arc::ptr_eq(&self.version, &life.version)
    }
}

/// Something that has been decided under the lock, and is done outside it.
pub(super) enum Chore<H: Host, E: Send + 'static> {
    Hand(Waiter<H, E>, Box<Instance<H, E>>),
    Refuse(Waiter<H, E>, Box<Ended>),
    Start(Begun),
    Retire(Box<Instance<H, E>>, Reason),
}

impl<H: Host, E: Send + 'static> Books<H, E> {
    pub(super) fn is_closed(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.refuses_calls)
    }

    pub(super) fn plan(&mut self, site: &Site) -> Vec<Chore<H, E>> {
        let Self { supply, waiting, stop } = self;
        let mut chores = Vec::new();
        while !supply.idle.is_empty()
            && let Some(waiter) = waiting.pop_front()
        {
            if !waiter.is_closed() {
                chores.extend(supply.idle.pop().map(|instance| Chore::Hand(waiter, instance)));
            }
        }
        if let Some(stop) = stop.as_ref().filter(|stop| stop.refuses_calls) {
            chores.extend(
                supply.idle.drain(..).map(|instance| Chore::Retire(instance, Reason::Signal(stop.signal))),
            );
        }

        let now = site.clock.now();
        let is_too_late = stop.as_ref().is_some_and(|stop| now - stop.at >= site.settings().drain_time());
        if is_too_late {
            waiting.clear();
        }
        let needed = supply.living + waiting.len().saturating_sub(supply.starting);
        let mut target =
            needed.max(if stop.is_none() { supply.wanted } else { 0 }).min(site.options.instances.get());
        match &supply.setback {
            Some(setback) if now < setback.until && supply.living == 0 => {
                chores.extend(waiting.drain(..).map(|waiter| Chore::Refuse(waiter, setback.ended.clone())));
                target = 0;
            }
            Some(setback) if now < setback.until => target = 0,
            // One start at a time finds out whether the trouble is over.
            Some(_) => target = target.min(supply.living - supply.starting + 1),
            None => {}
        }
        while supply.living < target {
            let life = supply.version.begin_life();
            if let Some(stop) = stop {
                life.keeper.drain(stop.signal, stop.at);
                stop.keepers.push(life.keeper.clone());
            }
            (supply.living, supply.starting) = (supply.living + 1, supply.starting + 1);
            chores.push(Chore::Start(life));
        }
        supply.wanted = supply.wanted.max(supply.living);
        chores
    }
}

impl<H, E> Supply<H, E> {
    /// A start that began at the time `began` has failed.
    pub(super) fn suffer(&mut self, ended: Box<Ended>, began: Duration, site: &Site) {
        let now = site.clock.now();
        let mut backoff = match self.setback.take() {
            // Starts that were under way together fail as one.
            Some(setback) if began < setback.until => {
                return self.setback = Some(Setback { ended, ..setback });
            }
            Some(setback) => setback.backoff,
            None => {
                let rules = site.settings().rules();
                Backoff::new(Rules {
                    restart: Restart::Always,
                    max_restarts: u32::MAX,
                    restart_window: None,
                    ..rules
                })
            }
        };
        let delay = match backoff.after_life(began, now, true) {
            Next::RestartAfter(delay) => delay,
            Next::Rest | Next::GiveUp { .. } => Duration::MAX,
        };
        self.setback = Some(Setback { ended, backoff, until: now.saturating_add(delay.max(LEAST_BACKOFF)) });
    }
}
