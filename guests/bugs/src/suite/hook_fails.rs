//! One failing hook aborts the rest.
//!
//! The first hook saves statistics and the second removes a lock file. The runner returns at the first error.
//!
//! The fix is to run every hook, and log each failure.

use std::time::Instant;
use std::{fs, io};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};
use crate::plumbing::files;

const LOCK: &str = "/data/lock";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let started = Instant::now();
    fs::write(LOCK, "in use\n").or_else(|error| files::remove(LOCK).and(Err(error)))?;
    stop.wait();

    let save_statistics =
        || files::save("/data/statistics", format!("up {}s\n", started.elapsed().as_secs()));
    let unlock = || files::remove(LOCK);
    run_hooks(variant, &[&save_statistics, &unlock])
}

fn run_hooks(variant: Variant, hooks: &[&dyn Fn() -> io::Result<()>]) -> io::Result<()> {
    let mut outcome = Ok(());
    for hook in hooks {
        if let Err(error) = hook() {
            if variant == Broken {
                return Err(error);
            }
            eprintln!("a hook failed: {error}");
            outcome = Err(io::Error::other("the cleanup is incomplete"));
        }
    }
    outcome
}
