//! The set of tasks, and which of them keep the guest alive.
//!
//! wstd polls every pollable after each step of one of its own tasks, which is quadratic when many wake
//! together. So these tasks share a single wstd task, and step in batches between its polls.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Wake, Waker};

use crate::bindings::work::Activity;
use crate::origin::Origin;
use crate::registry::{Key, fresh_key};

thread_local! {
    static TASKS: RefCell<Tasks> = const { RefCell::new(Tasks { all: BTreeMap::new(), referenced: 0 }) };
    /// Holds each task at most once.
    static WOKEN: RefCell<Vec<Arc<Wakeup>>> = const { RefCell::new(Vec::new()) };
    static EVENT_LOOP: RefCell<Option<Waker>> = const { RefCell::new(None) };
}

type Body = Pin<Box<dyn Future<Output = ()>>>;

struct Tasks {
    all: BTreeMap<Key, Entry>,
    referenced: usize,
}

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
            if let Some(event_loop) = EVENT_LOOP.take() {
                event_loop.wake();
            }
        }
    }
}

/// Adds a referenced task.
pub(crate) fn add(origin: Origin, body: Body) -> Key {
    let task = fresh_key();
    TASKS.with_borrow_mut(|tasks| tasks.all.insert(task, Entry { body: Some(body), origin, activity: None }));
    set_referenced(task, true);
    Arc::new(Wakeup { task, queued: AtomicBool::new(false) }).wake();
    task
}

pub(crate) fn set_referenced(task: Key, wanted: bool) {
    TASKS.with_borrow_mut(|Tasks { all, referenced }| {
        if let Some(entry) = all.get_mut(&task).filter(|entry| entry.activity.is_some() != wanted) {
            entry.activity = wanted.then(|| entry.origin.announce());
            *referenced = if wanted { *referenced + 1 } else { *referenced - 1 };
        }
    });
}

pub(crate) fn remove(task: Key) {
    set_referenced(task, false);
    // Dropped outside the borrow, since its destructors may spawn or cancel.
    drop(TASKS.with_borrow_mut(|tasks| tasks.all.remove(&task)));
}

pub(crate) fn any_referenced() -> bool {
    TASKS.with_borrow(|tasks| tasks.referenced > 0)
}

/// The oldest referenced task, and how many there are.
pub(crate) fn oldest_referenced() -> Option<(Origin, usize)> {
    TASKS.with_borrow(|tasks| {
        let oldest = tasks.all.values().find(|entry| entry.activity.is_some())?;
        Some((oldest.origin.clone(), tasks.referenced))
    })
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
    let chosen: Vec<_> = TASKS.with_borrow(|tasks| {
        tasks.all.iter().filter(|(_, entry)| is_chosen(entry)).map(|(task, _)| *task).collect()
    });
    chosen.into_iter().rev().for_each(remove);
}

/// Steps each task that has been woken. Those that this wakes wait for the next turn, so none can starve
/// the signals, timers or sockets.
pub(crate) fn run_woken() {
    for wakeup in WOKEN.take() {
        let task = wakeup.task;
        let Some(mut body) = swap_body(task, None) else { continue };
        wakeup.queued.store(false, Ordering::Relaxed);
        if body.as_mut().poll(&mut Context::from_waker(&wakeup.into())).is_ready() {
            remove(task);
        } else {
            drop(swap_body(task, Some(body)));
        }
    }
}

/// Gives `body` back if the task has been cancelled.
fn swap_body(task: Key, body: Option<Body>) -> Option<Body> {
    TASKS.with_borrow_mut(|tasks| match tasks.all.get_mut(&task) {
        Some(entry) => std::mem::replace(&mut entry.body, body),
        None => body,
    })
}

/// Has the event loop take another turn as soon as any task is woken.
pub(crate) fn watch(context: &Context<'_>) {
    match WOKEN.with_borrow(Vec::is_empty) {
        true => EVENT_LOOP.set(Some(context.waker().clone())),
        false => context.waker().wake_by_ref(),
    }
}
