//! What a guest and its supervisor tell each other. All of it works with or without [`run`](crate::run).

use std::io::Write;
use std::time::Duration;

use crate::bindings::{process, signals};
use crate::registry::{Registration, Registry};
use crate::time::nanoseconds;
use crate::{Signal, cleanup};

thread_local! {
    static EXIT_LISTENERS: Registry<Box<dyn FnOnce(u8)>> = const { Registry::new() };
}

/// What is left of a drain before the host kills the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// The time, if it is limited.
    pub time: Option<Duration>,
    /// The fuel, if it is limited.
    pub fuel: Option<u64>,
}

impl Budget {
    fn from_wit(budget: process::Budget) -> Self {
        Self { time: budget.nanoseconds.map(Duration::from_nanos), fuel: budget.fuel }
    }
}

/// Says that start-up is over.
///
/// A guest with no call to this anywhere in its code is ready when it first listens on a socket or waits.
pub fn ready() {
    process::ready();
}

/// Says that the guest is still making progress.
pub fn heartbeat() {
    process::heartbeat();
}

/// What is left before the kill, or `None` until a stop signal or a fault has started the deadline.
pub fn remaining() -> Option<Budget> {
    process::remaining().map(Budget::from_wit)
}

/// Asks for more time to drain, and returns what is now left. The host's `--max-grace` always wins.
pub fn extend(more: Duration) -> Budget {
    Budget::from_wit(process::extend(nanoseconds(more)))
}

/// Calls `listener` with the exit code, as the last thing before [`exit`] or [`run`](crate::run) exits.
///
/// Listeners run in the order of registration. None runs when the guest dies by a signal or traps.
pub fn on_exit(listener: impl FnOnce(u8) + 'static) -> Registration {
    Registration::new(&EXIT_LISTENERS, Box::new(listener))
}

/// Runs the exit listeners and ends the guest at once, with exactly this code.
///
/// `std::process::exit` turns every code but 0 into 1 on `wasm32-wasip2`. In an async guest prefer
/// [`stop`](crate::stop), since this waits for no work and runs no cleanup hook.
pub fn exit(code: u8) -> ! {
    cleanup::log_skipped();
    while let Some(listener) = EXIT_LISTENERS.with(Registry::pop_oldest) {
        listener(code);
    }
    exit_unheard(code)
}

/// Exits without running the exit listeners.
pub(crate) fn exit_unheard(code: u8) -> ! {
    flush();
    process::exit(code);
    unreachable!("the host returned from `exit`")
}

/// Ends the guest at once as if it had not listened for `signal`, so that its caller sees what stopped it.
pub fn die_by(signal: Signal) -> ! {
    flush();
    signals::die_by(signal.to_wit());
    unreachable!("the host returned from `die-by`")
}

/// Writes out a last line that has no newline, as returning from `main` would.
fn flush() {
    let _ = std::io::stdout().flush();
}
