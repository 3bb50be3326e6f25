//! Two workers break one stale lock.
//!
//! Both see that the lock's owner is dead. The faster one removes the lock and takes it, and the slower
//! one then removes that fresh lock.
//!
//! The fix is to guard the takeover with a second lock, and check again inside it. The argument names the
//! worker.

use std::{fs, io};

use wasip2::random::random::get_random_u64;

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::{files, lock};

const LOCK: &str = "/data/lock";

pub fn run(variant: Variant) -> io::Result<()> {
    // Guests cannot see each other's pids. A lock of the host's, held for life, shows who is running.
    let pid = format!("pid-{:016x}", get_random_u64());
    let _running = lock::acquire(&pid);

    // Linking a finished file means that no one sees the lock without its pid.
    let draft = format!("{LOCK}.{}", crate::argument().unwrap_or_default());
    files::remove(&draft)?;
    fs::write(&draft, &pid)?;
    lock::retry(|| {
        break_if_stale(variant)?;
        Ok(lock::unless_taken(fs::hard_link(&draft, LOCK))?.is_some())
    })?;

    files::remove(&draft).and_then(|()| lock::increment_counter()).and(files::remove(LOCK))
}

fn break_if_stale(variant: Variant) -> io::Result<()> {
    let Some(owner) = files::read(LOCK)? else { return Ok(()) };
    if is_running(&owner) {
        return Ok(());
    }
    match variant {
        Broken => files::remove(LOCK),
        Fixed => {
            let _takeover = lock::acquire("takeover");
            if files::read(LOCK)? == Some(owner) { files::remove(LOCK) } else { Ok(()) }
        }
    }
}

/// Stands in for `kill(pid, 0)`.
fn is_running(pid: &str) -> bool {
    // Two that ask at once must not mistake each other for the process.
    let _turn = lock::acquire("asking");
    // A power loss can leave a lock that holds no pid.
    pid.starts_with("pid-") && lock::try_acquire(pid).is_none()
}
