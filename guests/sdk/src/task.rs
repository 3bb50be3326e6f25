//! Tasks and their handles.

use std::cell::Cell;
use std::fmt::{self, Debug, Formatter};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use crate::errors::{self, Failure, Result};
use crate::origin::Origin;
use crate::registry::Key;
use crate::{scheduler, yield_now};

/// Runs `future` in the background, as a task that keeps the guest alive until it ends.
///
/// It starts once the caller awaits or returns. If it fails while nothing is awaiting its [`Task`], the
/// error goes to [`on_task_error`], or else to [`on_error`], and with no handler it is a fault. If it holds
/// up a drain, the host's report gives `name` and the line of this call.
///
/// [`on_error`]: crate::on_error
/// [`on_task_error`]: crate::on_task_error
#[track_caller]
pub fn spawn<T: 'static>(name: &str, future: impl Future<Output = Result<T>> + 'static) -> Task<T> {
    Task::start(Origin::named("task", name), future)
}

/// A handle to a task. Awaiting it gives the task's result, and dropping it leaves the task running.
///
/// Awaiting gives an error too if the task was cancelled, or if its own error has gone to the handlers.
/// It goes there unless a waiter takes it as soon as it is woken, so a wait that has timed out, or that
/// is no longer being polled, does not hold an error back.
pub struct Task<T = ()> {
    key: Key,
    state: Rc<Cell<State<T>>>,
}

#[derive(Default)]
enum State<T> {
    Running,
    Awaited(Waker),
    Succeeded(T),
    Failed(Failure),
    Cancelled,
    /// The result has gone to the handle or to the error handlers.
    #[default]
    Taken,
}

impl<T> State<T> {
    /// Nothing will take this from the handle.
    fn abandon(self) {
        if let Self::Failed(failure) = self {
            errors::raise_unawaited(failure);
        }
    }
}

impl<T: 'static> Task<T> {
    pub(crate) fn start(origin: Origin, future: impl Future<Output = Result<T>> + 'static) -> Self {
        let state = Rc::new(Cell::new(State::Running));
        let (completion, name) = (Completion(state.clone()), origin.clone());
        let body = async move {
            match future.await {
                Ok(value) => _ = completion.settle(State::Succeeded(value)),
                Err(error) => completion.fail(Failure::new(name, error)).await,
            }
        };
        Self { key: scheduler::add(origin, Box::pin(body)), state }
    }
}

impl<T> Task<T> {
    /// Lets the guest end, and a drain finish, without waiting for this task.
    ///
    /// It goes on running through the cleanup hooks, and is cancelled after the last.
    pub fn unref(&self) {
        scheduler::set_referenced(self.key, false);
    }

    /// Undoes [`unref`](Self::unref).
    pub fn reref(&self) {
        scheduler::set_referenced(self.key, true);
    }

    /// Drops the task's future. Any [`Work`](crate::Work) that it holds is lost.
    pub fn cancel(&self) {
        scheduler::remove(self.key);
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Poll::Ready(match self.state.take() {
            State::Running | State::Awaited(_) => {
                self.state.set(State::Awaited(context.waker().clone()));
                return Poll::Pending;
            }
            State::Succeeded(value) => Ok(value),
            State::Failed(failure) => Err(failure.into_error()),
            State::Cancelled => Err("the task was cancelled".into()),
            State::Taken => Err("the task's result has already been taken".into()),
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.state.take().abandon();
    }
}

impl<T> Debug for Task<T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").field("key", &self.key).finish_non_exhaustive()
    }
}

/// The task's end of its state. Dropped unsettled, it tells the handle that the task was cancelled.
struct Completion<T>(Rc<Cell<State<T>>>);

impl<T> Completion<T> {
    /// A waiter that has given up, as at a timeout, leaves its waker behind. So the only way to tell
    /// whether one is left is to wake it, and see if it takes the failure.
    async fn fail(&self, failure: Failure) {
        if self.settle(State::Failed(failure)) {
            yield_now().await;
            self.0.take().abandon();
        }
    }

    /// Returns whether it woke a waiter.
    fn settle(&self, outcome: State<T>) -> bool {
        match (self.0.take(), outcome) {
            (State::Awaited(waker), outcome) => {
                self.0.set(outcome);
                waker.wake();
                return true;
            }
            (_, State::Failed(failure)) => errors::raise_unawaited(failure),
            (State::Running, outcome) | (outcome, _) => self.0.set(outcome),
        }
        false
    }
}

impl<T> Drop for Completion<T> {
    fn drop(&mut self) {
        self.settle(State::Cancelled);
    }
}
