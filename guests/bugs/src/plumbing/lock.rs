//! Locks of the host's, which end with their holder as `flock` does, and the parts of a lock file.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::thread::sleep;
use std::time::Duration;

use examples::locks::Claim;

use super::files;

/// WASI gives every guest the same emulated pid, as a container does its first process.
pub const PID: u32 = 42;

/// Whether a process has this pid. A guest sees no process but itself.
pub fn is_running(pid: u32) -> bool {
    pid == PID
}

/// Waits for a lock of the host's.
pub fn acquire(name: &str) -> Claim {
    let claim = Claim::new(name, None);
    claim.subscribe().block();
    claim
}

/// Takes a lock of the host's, if it is free.
pub fn try_acquire(name: &str) -> Option<Claim> {
    Some(Claim::new(name, None)).filter(|claim| claim.token().is_some())
}

/// Creates a file, unless it exists.
pub fn try_create(path: &str) -> io::Result<Option<File>> {
    unless_taken(File::create_new(path))
}

/// Tells a name that is taken from a failure.
pub fn unless_taken<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(None),
        result => result.map(Some),
    }
}

/// Tries `attempt` until it returns true, and waits longer after each failure.
pub fn retry(mut attempt: impl FnMut() -> io::Result<bool>) -> io::Result<()> {
    let mut pause = Duration::from_millis(20);
    while !attempt()? {
        sleep(pause);
        pause = Duration::from_mins(1).min(pause * 2);
    }
    Ok(())
}

/// Work that needs a lock: two of these at once lose an update.
pub fn increment_counter() -> io::Result<()> {
    const COUNTER: &str = "/data/counter";
    let count = files::read_number(COUNTER)?;
    sleep(Duration::from_millis(10));
    files::save(COUNTER, (count + 1).to_string())
}
