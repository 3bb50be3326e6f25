//! The set of tasks, and which of them keep the guest alive.
//!
//! wstd polls every pollable after each step of one of its own tasks, which is quadratic when many wake
//! together. So these tasks share a single wstd task, and step in batches between its polls.

use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use crate::bindings::work::Activity;
use crate::origin::Origin;
use crate::registry::{Key, Registry};

thread_local! {
    static TASKS: Registry<Entry> = const { Registry::new() };
    static REFERENCED: Cell<usize> = const { Cell::new(0) };
    /// Holds each task at most once.
    static WOKEN: RefCell<Vec<Arc<Wakeup>>> = const { RefCell::new(Vec::new()) };
    /// Present while the event loop waits.
    static EVENT_LOOP: RefCell<Option<Waker>> = const { RefCell::new(None) };
}

type Body = Pin<Box<dyn Future<Output = ()>>>;

struct Entry {
    /// Taken out while it runs.
    body: Option<Body>,
    origin: Origin,
    /// Present while the task is referenced.
    activity: Option<Activity>,
}

struct Wakeup {
    task: Key,
    queued: AtomicBool,
}

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        if !self.queued.swap(true, Ordering::Relaxed) {
            WOKEN.with_borrow_mut(|woken| woken.push(self));
            nudge();
        }
    }
}

/// Has the event loop take a turn, unless it is in one. Whatever changes what the loop waits for must call
/// this, since the caller may be one of wstd's tasks, which run between turns.
pub(crate) fn nudge() {
    if let Some(event_loop) = EVENT_LOOP.take() {
        event_loop.wake();
    }
}

/// A turn ends by looking at all that it has changed, so it needs no nudges.
pub(crate) fn begin_turn() {
    EVENT_LOOP.set(None);
}

/// Adds a referenced task.
pub(crate) fn add(origin: Origin, body: Body) -> Key {
    let task = TASKS.with(|tasks| tasks.add(Entry { body: Some(body), origin, activity: None }));
    set_referenced(task, true);
    Arc::new(Wakeup { task, queued: AtomicBool::new(false) }).wake();
    task
}

fn update<R>(task: Key, change: impl FnOnce(&mut Entry) -> R) -> Option<R> {
    TASKS.with(|tasks| tasks.update(task, change))
}

pub(crate) fn set_referenced(task: Key, wanted: bool) {
    update(task, |entry| {
        if entry.activity.is_some() != wanted {
            entry.activity = wanted.then(|| entry.origin.announce());
            REFERENCED.set(if wanted { REFERENCED.get() + 1 } else { REFERENCED.get() - 1 });
            nudge();
        }
    });
}

pub(crate) fn remove(task: Key) {
    set_referenced(task, false);
    drop(TASKS.with(|tasks| tasks.remove(task)));
}

pub(crate) fn any_referenced() -> bool {
    REFERENCED.get() > 0
}

/// The referenced tasks, oldest first.
pub(crate) fn referenced() -> Vec<Origin> {
    TASKS.with(|tasks| tasks.select(|_, entry| entry.activity.as_ref().map(|_| entry.origin.clone())))
}

pub(crate) fn cancel_referenced() {
    if any_referenced() {
        cancel(|entry| entry.activity.is_some());
    }
}

pub(crate) fn cancel_all() {
    cancel(|_| true);
}

/// Newest first, as later tasks tend to depend on earlier ones.
fn cancel(is_chosen: fn(&Entry) -> bool) {
    let chosen = TASKS.with(|tasks| tasks.select(|task, entry| is_chosen(entry).then_some(task)));
    chosen.into_iter().rev().for_each(remove);
}

/// Steps each task that has been woken. Those that this wakes wait for the next turn, so none can starve
/// the signals, timers or sockets.
pub(crate) fn run_woken() {
    for wakeup in WOKEN.take() {
        let task = wakeup.task;
        let Some(mut body) = update(task, |entry| entry.body.take()).flatten() else { continue };
        wakeup.queued.store(false, Ordering::Relaxed);
        if body.as_mut().poll(&mut Context::from_waker(&wakeup.into())).is_ready() {
            remove(task);
        } else {
            // Kept out of the registry's borrow, since a task that cancelled itself is dropped here.
            let mut body = Some(body);
            update(task, |entry| entry.body = body.take());
        }
    }
}

/// Has the event loop take another turn as soon as any task is woken, or at a nudge.
pub(crate) fn watch(context: &Context<'_>) {
    match WOKEN.with_borrow(Vec::is_empty) {
        true => EVENT_LOOP.set(Some(context.waker().clone())),
        false => context.waker().wake_by_ref(),
    }
}
