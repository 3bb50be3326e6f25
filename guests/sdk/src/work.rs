//! Guards for work whose loss matters.

use std::cell::Cell;

use crate::bindings::work;
use crate::scheduler;

thread_local! {
    static OPEN: Cell<usize> = const { Cell::new(0) };
    static DROPPED: Cell<usize> = const { Cell::new(0) };
}

/// A piece of work that must not be lost, such as a request or a job taken from a queue.
///
/// It keeps an async guest alive, and a [`drain`](crate::drain) waits for it. If it is dropped or the
/// guest ends before [`finish`](Self::finish), the host reports it as lost and [`run`](crate::run) does
/// not exit 0. Work that failed and was dealt with, say by an error reply, should be finished too.
#[derive(Debug)]
#[must_use = "work that is dropped counts as lost"]
pub struct Work(Option<work::Task>);

impl Work {
    /// Begins the work that reports call `label`.
    pub fn begin(label: &str) -> Self {
        OPEN.set(OPEN.get() + 1);
        Self(Some(work::Task::new(label)))
    }

    /// Marks the work as done.
    pub fn finish(mut self) {
        if let Some(task) = self.0.take() {
            work::Task::finish(task);
        }
    }
}

impl Drop for Work {
    fn drop(&mut self) {
        OPEN.set(OPEN.get() - 1);
        DROPPED.set(DROPPED.get().saturating_add(usize::from(self.0.is_some())));
        scheduler::nudge();
    }
}

pub(crate) fn any_open() -> bool {
    OPEN.get() > 0
}

/// Whether ending now would leave any work of this life unfinished.
pub(crate) fn any_lost() -> bool {
    any_open() || DROPPED.get() > 0
}
