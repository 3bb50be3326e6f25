//! One hook exits, and skips the rest.
//!
//! A library's hook ends the process when a signal started it, so the application's own never runs.
//!
//! The fix is for hooks to return, and for one owner to exit after all have run.

use std::time::Duration;
use std::{fs, io};

use winddown_sdk::{Signal, Signals, process};

use crate::Variant::{self, Broken};
use crate::plumbing::files;

const WORK_FILE: &str = "/data/job.work";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let started = fs::write(WORK_FILE, "in progress\n");
    let signal = if started.is_ok() { stop.sleep(Duration::from_secs(1)) } else { None };

    progress_bar_hook(variant, signal);
    started.and(application_hook())?;
    signal.map_or(Ok(()), |signal| process::die_by(signal))
}

fn progress_bar_hook(variant: Variant, signal: Option<Signal>) {
    eprintln!("restoring the cursor");
    if let (Broken, Some(signal)) = (variant, signal) {
        process::die_by(signal);
    }
}

fn application_hook() -> io::Result<()> {
    files::remove(WORK_FILE)
}
