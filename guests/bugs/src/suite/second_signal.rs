//! A second signal enters the cleanup again.
//!
//! The handler closes a channel and then cleans up slowly. An impatient second Ctrl-C runs it again, and
//! the channel cannot be closed twice.
//!
//! The fix is to clean up once, and let later signals do nothing.

use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};

const CLEANUP_TIME: Duration = Duration::from_millis(500);

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let (jobs, _workers) = mpsc::channel::<String>();
    let mut jobs = Some(jobs);
    let mut begin_cleanup = || {
        drop(jobs.take().expect("the channel is still open"));
        println!("waiting for the workers");
        Instant::now() + CLEANUP_TIME
    };

    stop.wait();
    let mut done = begin_cleanup();
    while stop.sleep(done.saturating_duration_since(Instant::now())).is_some() {
        if variant == Broken {
            done = begin_cleanup();
        }
    }
    Ok(())
}
