//! A signal comes before its handler exists.
//!
//! The daemon creates its runtime file, initialises, and only then listens for signals. One that comes in
//! between ends it without any cleanup.
//!
//! The fix is to listen before taking anything. Signals then wait until the daemon reads them.

use std::thread::sleep;
use std::time::Duration;
use std::{fs, io};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;

const RUNTIME_FILE: &str = "/data/daemon.run";

pub fn run(variant: Variant) -> io::Result<()> {
    let early = (variant == Fixed).then(|| Signals::new(Signal::STOP));
    let initialised = initialise();
    let stop = early.unwrap_or_else(|| Signals::new(Signal::STOP));

    if initialised.is_ok() {
        stop.wait();
    }
    initialised.and(files::remove(RUNTIME_FILE))
}

fn initialise() -> io::Result<()> {
    fs::write(RUNTIME_FILE, "running\n")?;
    sleep(Duration::from_millis(50));
    Ok(())
}
