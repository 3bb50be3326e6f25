//! Why the guest is ending, and the status that this earns.

use std::cell::Cell;
use std::fmt::{self, Display, Formatter};
use std::future::poll_fn;
use std::task::{Context, Poll, Waker};

use crate::future::before;
use crate::registry::{Key, Registry};
use crate::{Signal, bindings, drain, inbox, log, process, scheduler, work};

const FAILURE: u8 = 1;
/// As in Node.
const ERROR_HANDLER_FAILURE: u8 = 7;

thread_local! {
    /// The first cause. Later ones can only worsen the status.
    static CAUSE: Cell<Option<Cause>> = const { Cell::new(None) };
    /// The first exit code other than 0 that was asked for or earned.
    static CODE: Cell<u8> = const { Cell::new(0) };
    static ERROR_HANDLER_FAILED: Cell<bool> = const { Cell::new(false) };
    static AFTER_SIGNAL: Cell<Option<Ending>> = const { Cell::new(None) };
    static WAITERS: Registry<Waker> = const { Registry::new() };
}

/// What began a shutdown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// Nothing kept the guest alive any more.
    Finished,
    /// A signal that a hook or the drain listens for.
    Signal(Signal),
    /// An error that nothing handled, or a call to [`fail`].
    Fault,
    /// A call to [`stop`].
    Requested,
}

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("the last task"),
            Self::Signal(signal) => signal.fmt(f),
            Self::Fault => f.write_str("a fault"),
            Self::Requested => f.write_str("a request to stop"),
        }
    }
}

/// How a guest ends once it has cleaned up after a signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// Die by that signal, so that a calling shell stops too. This is the default without a drain.
    DieBySignal,
    /// Exit with this code. After a drain the default is 0.
    Exit(u8),
}

/// Chooses how the guest ends after a signal.
///
/// A fault, a failed hook or an abandoned drain overrules the choice with exit code 1. So does lost work,
/// if the choice is 0.
pub fn after_signal(ending: Ending) {
    AFTER_SIGNAL.set(Some(ending));
}

/// Begins an orderly shutdown that exits with `code`, and returns.
///
/// A code of 0 becomes 1 after a fault, a failed hook or lost work. Of several others, the first stands.
pub fn stop(code: u8) {
    escalate(code);
    begin(Cause::Requested);
}

/// Declares a fault, and returns. It logs `reason`, starts the host's deadline, and begins an orderly
/// shutdown that exits with 1. No error handler is asked.
pub fn fail(reason: impl Display) {
    declare_fault(&reason.to_string());
}

fn declare_fault(reason: &str) {
    // First, so that the deadline covers a write that blocks.
    bindings::process::stopping(reason);
    log(format_args!("{reason}"));
    escalate(FAILURE);
    begin(Cause::Fault);
}

pub(crate) fn fail_in_error_handler(reason: fmt::Arguments<'_>) {
    ERROR_HANDLER_FAILED.set(true);
    fail(reason);
}

/// Whether a shutdown has begun. It looks for signals first, so it works in a loop that never awaits.
pub fn is_stopping() -> bool {
    if cause().is_none() {
        inbox::receive();
    }
    cause().is_some()
}

/// Waits until a shutdown begins. This alone listens for no signal; a hook or a drain does.
///
/// Without a drain, a referenced task is cancelled before it can act on this.
pub async fn stopping() -> Cause {
    let waiter = Waiter(WAITERS.with(|waiters| waiters.add(Waker::noop().clone())));
    poll_fn(|context| waiter.poll(context)).await
}

/// The output of `future`, or `None` once a shutdown has begun, in which case it is dropped.
///
/// Wrap the wait for the next job, and not the job, so that a drain takes no new work and loses none.
///
/// ```no_run
/// # async fn next_job() {}
/// # async fn perform(job: ()) {}
/// # async fn worker() {
/// while let Some(job) = winddown_sdk::until_stopping(next_job()).await {
///     perform(job).await;
/// }
/// # }
/// ```
pub async fn until_stopping<T>(future: impl Future<Output = T>) -> Option<T> {
    let mut future = std::pin::pin!(future);
    // Checked before each poll, since a future that is always ready would never lose the race.
    let unless_stopping =
        poll_fn(|context| if is_stopping() { Poll::Pending } else { future.as_mut().poll(context) });
    before(stopping(), unless_stopping).await
}

/// A place among the waiters, which is given up on drop.
struct Waiter(Key);

impl Waiter {
    fn poll(&self, context: &Context<'_>) -> Poll<Cause> {
        if let Some(cause) = cause() {
            return Poll::Ready(cause);
        }
        WAITERS.with(|waiters| waiters.update(self.0, |waker| waker.clone_from(context.waker())));
        Poll::Pending
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        WAITERS.with(|waiters| waiters.remove(self.0));
    }
}

pub(crate) fn cause() -> Option<Cause> {
    CAUSE.get()
}

/// Begins the shutdown unless it has begun, and returns what began it.
pub(crate) fn begin(cause: Cause) -> Cause {
    let first = CAUSE.get().unwrap_or(cause);
    CAUSE.set(Some(first));
    scheduler::nudge();
    while let Some(waiter) = WAITERS.with(Registry::pop_oldest) {
        waiter.wake();
    }
    first
}

fn escalate(code: u8) {
    if CODE.get() == 0 {
        CODE.set(code);
    }
}

/// Ends the guest with the status that it has earned.
pub(crate) fn conclude(cause: Cause) -> ! {
    if ERROR_HANDLER_FAILED.get() {
        process::exit_unheard(ERROR_HANDLER_FAILURE);
    }
    if let (Cause::Signal(signal), 0) = (cause, CODE.get()) {
        let usual = if drain::follows(cause) { Ending::Exit(0) } else { Ending::DieBySignal };
        match AFTER_SIGNAL.get().unwrap_or(usual) {
            Ending::DieBySignal => process::die_by(signal),
            Ending::Exit(code) => escalate(code),
        }
    }
    if work::any_lost() {
        escalate(FAILURE);
    }
    process::exit(CODE.get())
}
