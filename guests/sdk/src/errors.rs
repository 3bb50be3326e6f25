//! Errors that reach no caller, and their handlers.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt::{self, Display, Formatter};
use std::rc::Rc;
use std::task::Context;

use crate::origin::Origin;
use crate::registry::{Registration, Registry};
use crate::{scheduler, shutdown};

/// Any error. `?` converts to it, and so does `"text".into()`.
pub type Error = Box<dyn std::error::Error>;

/// What tasks, hooks and handlers return.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

thread_local! {
    static TASK_HANDLERS: Registry<Handler> = const { Registry::new() };
    static HANDLERS: Registry<Handler> = const { Registry::new() };
    /// Emptied on every turn. Queuing keeps handlers from running inside the author's code, or each other.
    static RAISED: RefCell<VecDeque<Raised>> = const { RefCell::new(VecDeque::new()) };
}

type Handler = Rc<Callback<dyn FnMut(&Failure) -> Result>>;

enum Raised {
    Unawaited(Failure),
    Uncaught(Failure),
}

/// An error that reached no caller. It displays with the name and source line of what failed.
#[derive(Debug)]
pub struct Failure {
    origin: Origin,
    error: Error,
}

impl Failure {
    pub(crate) fn new(origin: Origin, error: Error) -> Self {
        Self { origin, error }
    }

    /// The error itself.
    pub fn error(&self) -> &(dyn std::error::Error + 'static) {
        &*self.error
    }

    pub(crate) fn into_error(self) -> Error {
        self.error
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed", self.origin)?;
        std::iter::successors(Some(self.error()), |error| error.source())
            .try_for_each(|error| write!(f, ": {error}"))
    }
}

/// One of the author's handlers, which is blamed by name if it fails.
pub(crate) struct Callback<F: ?Sized> {
    origin: Origin,
    function: RefCell<F>,
}

impl<F> Callback<F> {
    #[track_caller]
    pub(crate) fn new(label: &str, function: F) -> Rc<Self> {
        Rc::new(Self { origin: Origin::new(label), function: RefCell::new(function) })
    }
}

impl<F: ?Sized> Callback<F> {
    /// Only the event loop calls this, so it is never re-entered.
    fn try_call(&self, call: impl FnOnce(&mut F) -> Result) -> Result<(), Failure> {
        call(&mut self.function.borrow_mut()).map_err(|error| Failure::new(self.origin.clone(), error))
    }

    pub(crate) fn call(&self, call: impl FnOnce(&mut F) -> Result) {
        self.try_call(call).unwrap_or_else(raise);
    }
}

/// Handles the errors of tasks that nothing is awaiting, like Node's `unhandledRejection`.
///
/// Such an error is then no fault, and the guest carries on. The handler's own error goes to [`on_error`].
#[track_caller]
pub fn on_task_error(handler: impl FnMut(&Failure) -> Result + 'static) -> Registration {
    Registration::new::<Handler>(&TASK_HANDLERS, Callback::new("task error handler", handler))
}

/// Handles every error that nothing else does, like Node's `uncaughtException`.
///
/// Such an error is then no fault, and the guest carries on unless the handler calls
/// [`fail`](crate::fail). A failed cleanup hook is always a fault and does not come here. If the handler
/// itself fails, the guest shuts down with status 7 and runs no exit listener.
#[track_caller]
pub fn on_error(handler: impl FnMut(&Failure) -> Result + 'static) -> Registration {
    Registration::new::<Handler>(&HANDLERS, Callback::new("error handler", handler))
}

pub(crate) fn raise(failure: Failure) {
    enqueue(Raised::Uncaught(failure));
}

pub(crate) fn raise_unawaited(failure: Failure) {
    enqueue(Raised::Unawaited(failure));
}

fn enqueue(raised: Raised) {
    RAISED.with_borrow_mut(|queue| queue.push_back(raised));
    scheduler::nudge();
}

/// Gives each raised error to its handlers, or makes it a fault.
pub(crate) fn dispatch() {
    while let Some(raised) = RAISED.with_borrow_mut(VecDeque::pop_front) {
        match raised {
            Raised::Unawaited(failure) => dispatch_unawaited(&failure),
            Raised::Uncaught(failure) => dispatch_uncaught(&failure),
        }
    }
}

/// Has the event loop take another turn if an error is waiting.
pub(crate) fn watch(context: &Context<'_>) {
    if !RAISED.with_borrow(VecDeque::is_empty) {
        context.waker().wake_by_ref();
    }
}

fn dispatch_unawaited(failure: &Failure) {
    let handlers = TASK_HANDLERS.with(Registry::snapshot);
    if handlers.is_empty() {
        dispatch_uncaught(failure);
    }
    handlers.iter().for_each(|handler| handler.call(|handle| handle(failure)));
}

fn dispatch_uncaught(failure: &Failure) {
    let handlers = HANDLERS.with(Registry::snapshot);
    if handlers.is_empty() {
        shutdown::fail(failure);
    }
    for handler in handlers {
        if let Err(second) = handler.try_call(|handle| handle(failure)) {
            shutdown::fail_in_error_handler(format_args!("{second}, after {failure}"));
        }
    }
}
