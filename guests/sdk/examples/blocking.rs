//! The smallest blocking guest: it waits for a signal and exits.

use winddown_sdk::{Signal, Signals, process};

fn main() {
    Signals::new(Signal::STOP).wait();
    process::exit(0);
}
