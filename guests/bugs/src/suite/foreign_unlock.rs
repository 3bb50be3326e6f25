//! A lock is released by an instance that does not hold it.
//!
//! An instance that fails to get the lock carries on as a reader. Its exit removes the lock file all the
//! same, from under the writer.
//!
//! The fix is to remove the file only after having acquired it.

use std::fs::File;
use std::io;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};
use crate::plumbing::{files, lock};

const LOCK: &str = "/data/lock";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    // As with `flock`, the host's lock shows whether the file has a live owner.
    let writer = lock::try_acquire("writer");
    if writer.is_some() {
        files::remove(LOCK)?;
        File::create_new(LOCK)?;
    }
    println!("running as {}", if writer.is_some() { "the writer" } else { "a reader" });
    stop.wait();

    if variant == Broken || writer.is_some() {
        files::remove(LOCK)?;
    }
    Ok(())
}
