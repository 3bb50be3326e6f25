//! Signals in an async guest: who listens, and what each signal sets off.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;
use std::task::Context;

use wstd::runtime::{AsyncPollable, WaitFor};

use crate::errors::{Callback, Result};
use crate::registry::{Registration, Registry};
use crate::{Cause, Signal, Signals, cleanup, drain, process, scheduler, shutdown};

/// Past this, signals stay in the host's queue until the handlers have caught up.
const MAX_UNHANDLED: usize = 64;

thread_local! {
    /// Never dropped. The host discards a dropped listener's unread signals, so one that came at that
    /// very moment would be lost. A signal that nothing wants any more is re-raised instead.
    static SOURCES: RefCell<Vec<Source>> = const { RefCell::new(Vec::new()) };
    static HANDLERS: Registry<Handler> = const { Registry::new() };
    static UNHANDLED: RefCell<VecDeque<Signal>> = const { RefCell::new(VecDeque::new()) };
}

/// A listener for some signals that no earlier one covers.
struct Source {
    /// Made by the event loop, since wstd's reactor does not exist before it.
    arrival: Option<WaitFor>,
    queue: Signals,
    signals: Vec<Signal>,
}

impl Source {
    fn new(signals: Vec<Signal>) -> Self {
        Self { arrival: None, queue: Signals::new(&signals), signals }
    }
}

struct Handler {
    signals: Vec<Signal>,
    callback: Rc<Callback<dyn FnMut(Signal) -> Result>>,
}

/// The signals that a hook or the drain is for.
#[derive(Clone, Debug, Default)]
pub(crate) enum Triggers {
    /// Listens for the stop signals and HUP, and takes part in a shutdown by any signal.
    #[default]
    Usual,
    Only(Vec<Signal>),
}

impl Triggers {
    const USUAL: &[Signal] = &[Signal::Terminate, Signal::Interrupt, Signal::Quit, Signal::Hangup];

    pub(crate) fn listen(&self) {
        listen(match self {
            Self::Usual => Self::USUAL,
            Self::Only(signals) => signals,
        });
    }

    pub(crate) fn starts_shutdown(&self, signal: Signal) -> bool {
        match self {
            // To a guest that handles it, HUP means "reload".
            Self::Usual if signal == Signal::Hangup => !is_handled(signal),
            Self::Usual => Self::USUAL.contains(&signal),
            Self::Only(signals) => signals.contains(&signal),
        }
    }

    pub(crate) fn takes_part_in(&self, cause: Cause) -> bool {
        match (self, cause) {
            (Self::Only(signals), Cause::Signal(signal)) => signals.contains(&signal),
            _ => true,
        }
    }
}

/// Calls `handler` each time one of `signals` comes, instead of letting it end the guest.
///
/// Handlers run between tasks, in the order of registration, and do not keep the guest alive. One that
/// needs to await can [`spawn`](crate::spawn). They neither start a shutdown nor prevent that of a hook or
/// drain, except that a handler for HUP takes it out of their usual signals. The host's deadline runs from
/// any of [`Signal::STOP`], whatever the handler does.
#[track_caller]
pub fn on_signal(signals: &[Signal], handler: impl FnMut(Signal) -> Result + 'static) -> Registration {
    listen(signals);
    let callback = Callback::new("signal handler", handler);
    Registration::new(&HANDLERS, Handler { signals: signals.into(), callback })
}

fn listen(signals: &[Signal]) {
    SOURCES.with_borrow_mut(|sources| {
        let is_new = |signal: &Signal| !sources.iter().any(|source| source.signals.contains(signal));
        let new: Vec<_> = signals.iter().copied().filter(is_new).collect();
        if !new.is_empty() {
            sources.push(Source::new(new));
            scheduler::nudge();
        }
    });
}

fn is_handled(signal: Signal) -> bool {
    HANDLERS.with(|handlers| handlers.any(|handler| handler.signals.contains(&signal)))
}

/// Reads the signals that have come, and starts a shutdown if one asks for it. Runs none of the author's
/// code, so a task may call it.
pub(crate) fn receive() {
    while UNHANDLED.with_borrow(VecDeque::len) < MAX_UNHANDLED
        && let Some(signal) = SOURCES.with_borrow(|all| all.iter().find_map(|source| source.queue.check()))
    {
        if drain::is_started_by(signal) || cleanup::is_started_by(signal) {
            shutdown::begin(Cause::Signal(signal));
        }
        if is_handled(signal) {
            UNHANDLED.with_borrow_mut(|unhandled| unhandled.push_back(signal));
            scheduler::nudge();
        } else if shutdown::cause().is_none() {
            process::die_by(signal);
        }
    }
}

/// Reads the signals that have come, and runs their handlers.
pub(crate) fn dispatch() {
    receive();
    for signal in UNHANDLED.take() {
        let wants_it =
            |_, handler: &Handler| handler.signals.contains(&signal).then(|| handler.callback.clone());
        for callback in HANDLERS.with(|handlers| handlers.select(wants_it)) {
            callback.call(|handle| handle(signal));
        }
    }
}

/// Has the event loop take another turn as soon as there is a signal.
pub(crate) fn watch(context: &mut Context<'_>) {
    let mut has_signal = !UNHANDLED.with_borrow(VecDeque::is_empty);
    SOURCES.with_borrow_mut(|sources| {
        // wstd panics with nothing to wait for. With this, the host can report which task is stuck.
        if sources.is_empty() {
            sources.push(Source::new(Vec::new()));
        }
        for Source { arrival, queue, .. } in sources {
            let wait = arrival.get_or_insert_with(|| AsyncPollable::new(queue.subscribe()).wait_for());
            if Pin::new(wait).poll(context).is_ready() {
                *arrival = None;
                has_signal = true;
            }
        }
    });
    if has_signal {
        context.waker().wake_by_ref();
    }
}
