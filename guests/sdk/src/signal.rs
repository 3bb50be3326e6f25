//! Signals, and the way a blocking guest reads them.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use wasip2::clocks::monotonic_clock;
use wasip2::io::poll::{Pollable, poll};

use crate::bindings::signals::{self, Listener};
use crate::time::nanoseconds;

/// A signal that a guest can listen for. One that it does not listen for ends it at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signal {
    /// `SIGHUP`: the terminal has gone, or by convention "reload".
    Hangup,
    /// `SIGINT`: Ctrl-C.
    Interrupt,
    /// `SIGQUIT`: Ctrl-\\.
    Quit,
    /// `SIGTERM`: a supervisor's request to stop.
    Terminate,
    /// `SIGUSR1`.
    User1,
    /// `SIGUSR2`.
    User2,
}

impl Signal {
    /// The signals that start the host's deadline.
    pub const STOP: &[Self] = &[Self::Terminate, Self::Interrupt, Self::Quit];

    pub(crate) fn to_wit(self) -> signals::Signal {
        match self {
            Self::Hangup => signals::Signal::Hangup,
            Self::Interrupt => signals::Signal::Interrupt,
            Self::Quit => signals::Signal::Quit,
            Self::Terminate => signals::Signal::Terminate,
            Self::User1 => signals::Signal::User1,
            Self::User2 => signals::Signal::User2,
        }
    }

    fn from_wit(signal: signals::Signal) -> Self {
        match signal {
            signals::Signal::Hangup => Self::Hangup,
            signals::Signal::Interrupt => Self::Interrupt,
            signals::Signal::Quit => Self::Quit,
            signals::Signal::Terminate => Self::Terminate,
            signals::Signal::User1 => Self::User1,
            signals::Signal::User2 => Self::User2,
        }
    }
}

impl Display for Signal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hangup => "SIGHUP",
            Self::Interrupt => "SIGINT",
            Self::Quit => "SIGQUIT",
            Self::Terminate => "SIGTERM",
            Self::User1 => "SIGUSR1",
            Self::User2 => "SIGUSR2",
        })
    }
}

/// A queue of signals for a blocking guest. An async guest uses [`on_signal`](crate::on_signal).
///
/// While it exists, its signals wait here in arrival order instead of ending the guest. Dropping it
/// discards those that are unread.
#[derive(Debug)]
#[must_use = "the guest listens only while this exists"]
pub struct Signals(Listener);

impl Signals {
    /// Starts listening. Do so before acquiring anything that needs cleaning up.
    pub fn new(signals: &[Signal]) -> Self {
        Self(Listener::new(&signals.iter().map(|signal| signal.to_wit()).collect::<Vec<_>>()))
    }

    /// Takes the oldest unread signal, without blocking.
    pub fn check(&self) -> Option<Signal> {
        self.0.next().map(Signal::from_wit)
    }

    /// Blocks until there is a signal, and takes it.
    pub fn wait(&self) -> Signal {
        loop {
            if let Some(signal) = self.check() {
                return signal;
            }
            self.subscribe().block();
        }
    }

    /// Sleeps for `duration`, or until there is a signal, which it takes.
    pub fn sleep(&self, duration: Duration) -> Option<Signal> {
        poll(&[&self.subscribe(), &monotonic_clock::subscribe_duration(nanoseconds(duration))]);
        self.check()
    }

    /// A pollable that is ready while a signal is unread, for a `poll` loop of your own.
    ///
    /// Drop it before this queue, or the guest traps.
    pub fn subscribe(&self) -> Pollable {
        self.0.subscribe()
    }
}
