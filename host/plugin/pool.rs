//! Matches calls with instances, and keeps up the supply of instances.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::oneshot;

use super::books::{Books, Chore, Stop, Supply};
use super::keeper::Keeper;
use super::lease::Lease;
use super::site::Site;
use super::version::{Begun, Bind, FailedStart, Instance, Version};
use super::{CallError, Host};
use crate::guest::Reason;
use crate::lifecycle::Life;
use crate::record::Cause;
use crate::{Signal, lock};

pub(super) struct Pool<H: Host, E: Send + 'static> {
    pub(super) site: Arc<Site>,
    pub(super) bind: Arc<Bind<H, E>>,
    books: Mutex<Books<H, E>>,
}

impl<H: Host, E: Send + 'static> Pool<H, E> {
    pub(super) fn new(site: Arc<Site>, bind: Arc<Bind<H, E>>, first: Box<Instance<H, E>>) -> Arc<Self> {
        let books = Books { supply: Supply::of(first), waiting: VecDeque::new(), stop: None };
        Arc::new(Self { site, bind, books: Mutex::new(books) })
    }

    /// An instance for one call. Only a call that has to wait arms a timer.
    pub(super) async fn lease(
        self: &Arc<Self>,
        deadline: Option<Duration>,
    ) -> Result<Lease<H, E>, CallError> {
        let turn = {
            let mut books = lock(&self.books);
            if books.is_closed() {
                return Err(CallError::Closed);
            }
            if let Some(instance) = books.supply.idle.pop() {
                return Ok(Lease::new(self.clone(), instance));
            }
            let (options, Supply { living, starting, .. }) = (&self.site.options, &books.supply);
            // A call that an instance is being started for takes no place in the queue.
            let room = options.queue.saturating_add(options.instances.get() - (living - starting));
            if books.waiting.len() >= room {
                books.waiting.retain(|waiter| !waiter.is_closed());
            }
            if books.waiting.len() >= room {
                return Err(CallError::Busy);
            }
            let (waiter, turn) = oneshot::channel();
            books.waiting.push_back(waiter);
            self.settle(books);
            turn
        };
        let patience =
            deadline.map_or(Duration::MAX, |deadline| deadline.saturating_sub(self.site.clock.now()));
        let answer = tokio::time::timeout(patience, turn).await.map_err(|_| CallError::TimedOut)?;
        let lease = answer.unwrap_or(Err(CallError::Closed))?;
        // The timer can be late, and a call with no time left would only get a healthy instance killed.
        if deadline.is_some_and(|deadline| deadline <= self.site.clock.now()) {
            Err(CallError::TimedOut)
        } else {
            Ok(lease)
        }
    }

    /// Takes back an instance whose call has returned.
    pub(super) fn give_back(self: &Arc<Self>, instance: Box<Instance<H, E>>) {
        let books = lock(&self.books);
        self.shelve(books, instance);
    }

    fn shelve(self: &Arc<Self>, mut books: MutexGuard<'_, Books<H, E>>, instance: Box<Instance<H, E>>) {
        let reason = match &books.stop {
            _ if !books.supply.is_of(&instance.life) => Reason::Replaced,
            Some(stop) if instance.is_spent() => Reason::Signal(stop.signal),
            None if instance.is_spent() => Reason::Retired,
            _ => {
                books.supply.idle.push(instance);
                if !books.waiting.is_empty() || books.stop.is_some() {
                    self.settle(books);
                }
                return;
            }
        };
        drop(books);
        self.retire(instance, reason);
    }

    fn retire(self: &Arc<Self>, mut instance: Box<Instance<H, E>>, reason: Reason) {
        if !instance.has_hooks() {
            instance.life.keeper.life(Life::retire);
            return self.vacate(*instance, Some(Cause::Exit { code: 0 }));
        }
        let pool = self.clone();
        self.site.runtime.spawn(async move {
            let cause = instance.shut_down(reason).await;
            pool.vacate(*instance, cause);
        });
    }

    /// Closes an instance and ends its life. `cause` is how it ended by itself.
    ///
    /// It keeps its place until its file operations are over, so that none lands under its successor.
    pub(super) fn vacate(self: &Arc<Self>, instance: Instance<H, E>, cause: Option<Cause>) {
        let life = instance.close();
        life.keeper.end(cause);
        if life.operations.are_over() {
            return self.free_place(life);
        }
        let pool = self.clone();
        self.site.runtime.spawn(async move {
            life.keeper.outlast(&life.operations).await;
            pool.free_place(life);
        });
    }

    /// A life is reaped only after any successor's has begun, so whoever waits for every life never stops short.
    fn free_place(self: &Arc<Self>, life: Begun) {
        self.amend(&life.version, |supply| supply.living -= 1);
        drop(life);
    }

    /// Does whatever the books now call for.
    fn settle(self: &Arc<Self>, mut books: MutexGuard<'_, Books<H, E>>) {
        let chores = books.plan(&self.site);
        drop(books);
        for chore in chores {
            match chore {
                // If the caller has gone, the lease is dropped, which gives the instance back.
                Chore::Hand(waiter, instance) => drop(waiter.send(Ok(Lease::new(self.clone(), instance)))),
                Chore::Refuse(waiter, ended) => drop(waiter.send(Err(CallError::Unavailable(ended)))),
                Chore::Start(life) => drop(self.site.runtime.spawn(self.clone().start(life))),
                Chore::Retire(instance, reason) => self.retire(instance, reason),
            }
        }
    }

    async fn start(self: Arc<Self>, life: Begun) {
        let (version, began) = (life.version.clone(), self.site.clock.now());
        match life.start(&*self.bind).await {
            Ok(instance) => {
                let mut books = lock(&self.books);
                if books.supply.is_of(&instance.life) {
                    books.supply.starting -= 1;
                    books.supply.setback = None;
                }
                self.shelve(books, instance);
            }
            Err(FailedStart { ended, operations }) => {
                self.amend(&version, |supply| {
                    supply.starting -= 1;
                    supply.suffer(ended, began, &self.site);
                });
                // One whose reaping has stalled keeps its place, or each retry would tie up another thread.
                operations.over().await;
                self.amend(&version, |supply| supply.living -= 1);
            }
        }
    }

    /// Changes the supply, unless `version` has been replaced.
    fn amend(self: &Arc<Self>, version: &Arc<Version>, change: impl FnOnce(&mut Supply<H, E>)) {
        let mut books = lock(&self.books);
        if Arc::ptr_eq(&books.supply.version, version) {
            change(&mut books.supply);
            self.settle(books);
        }
    }

    /// Begins a new version's first life, unless there has been a stop. A later stop waits for it.
    pub(super) fn begin_replacement(&self, version: &Arc<Version>) -> Option<Begun> {
        lock(&self.books).stop.is_none().then(|| version.begin_life())
    }

    /// Sends new calls to the version of `first`, and returns the instances of the old one, which now drain.
    /// Returns `None` after a stop.
    pub(super) fn switch_to(self: &Arc<Self>, first: Box<Instance<H, E>>) -> Option<Vec<Arc<Keeper>>> {
        let mut books = lock(&self.books);
        if books.stop.is_some() {
            self.shelve(books, first);
            return None;
        }
        let old = std::mem::replace(&mut books.supply, Supply::of(first));
        let mut keepers = self.site.clock.living();
        self.settle(books);
        keepers.retain(|keeper| old.version.has(keeper) && !keeper.has_ended());
        keepers.iter().for_each(|keeper| keeper.life(Life::be_replaced));
        old.idle.into_iter().for_each(|instance| self.retire(instance, Reason::Replaced));
        Some(keepers)
    }

    /// Starts every instance's drain, once. Calls are still taken until one of these `refuses_calls`.
    pub(super) fn stop(self: &Arc<Self>, signal: Signal, refuses_calls: bool) {
        let (mut books, at) = (lock(&self.books), self.site.clock.now());
        let stop = books.stop.get_or_insert_with(|| {
            let (unreaped, keepers): (Vec<_>, _) =
                self.site.clock.living().into_iter().partition(|keeper| keeper.has_ended());
            keepers.iter().for_each(|keeper| keeper.drain(signal, at));
            Stop { signal, at, refuses_calls, keepers, unreaped }
        });
        stop.refuses_calls |= refuses_calls;
        self.settle(books);
    }

    /// Kills every instance, and drops the calls that are waiting.
    pub(super) fn kill(self: &Arc<Self>) {
        self.turn_away_waiters();
        self.site.clock.living().iter().for_each(|keeper| keeper.signal(Signal::Kill, self.site.clock.now()));
        self.stop(Signal::Kill, true);
    }

    pub(super) fn turn_away_waiters(&self) {
        let waiting = std::mem::take(&mut lock(&self.books).waiting);
        drop(waiting);
    }

    /// The instances that had ended by the stop, and still had file operations under way.
    pub(super) fn unreaped(&self) -> Vec<Arc<Keeper>> {
        lock(&self.books).stop.as_ref().map(|stop| stop.unreaped.clone()).unwrap_or_default()
    }

    /// One of the instances that have lived since the stop.
    pub(super) fn stopped(&self, index: usize) -> Option<Arc<Keeper>> {
        lock(&self.books).stop.as_ref()?.keepers.get(index).cloned()
    }
}
