//! A live holder's lock is broken for its age.
//!
//! A worker removes any lock that is older than five minutes. A holder that was only paused carries on,
//! and an update is lost.
//!
//! The fix is a lock of the host's, which ends with its holder and not before.

use std::time::Duration;
use std::{fs, io};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::{files, lock};

const LOCK: &str = "/data/lock";
const MAX_AGE: Duration = Duration::from_mins(5);

pub fn run(variant: Variant) -> io::Result<()> {
    let _exclusive = (variant == Fixed).then(|| lock::acquire("counter"));
    lock::retry(|| {
        let abandoned = match variant {
            Broken => age()?.is_some_and(|age| age > MAX_AGE),
            // Whoever made the file had the host's lock, and now this worker does.
            Fixed => true,
        };
        if abandoned {
            files::remove(LOCK)?;
        }
        Ok(lock::try_create(LOCK)?.is_some())
    })?;

    lock::increment_counter().and(files::remove(LOCK))
}

fn age() -> io::Result<Option<Duration>> {
    let modified = files::if_found(fs::metadata(LOCK).and_then(|lock| lock.modified()))?;
    Ok(modified.and_then(|modified| modified.elapsed().ok()))
}
