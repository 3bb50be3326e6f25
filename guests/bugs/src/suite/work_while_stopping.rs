//! New work is taken while stopping.
//!
//! A signal cancels the current job, and the loop then fetches the next one, until the worker is killed.
//! A short queue hides this.
//!
//! The fix is to stop fetching once the signal has come.

use std::io;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};

const QUEUED_JOBS: u32 = 8;
const JOB_TIME: Duration = Duration::from_secs(3);

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    for job in 1..=QUEUED_JOBS {
        let cancelled = stop.sleep(JOB_TIME).is_some();
        println!("job {job} {}", if cancelled { "goes back to the queue" } else { "is done" });

        if variant == Fixed && cancelled {
            break;
        }
    }
    Ok(())
}
