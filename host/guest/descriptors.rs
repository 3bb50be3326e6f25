//! The host's file descriptors, which all real guests of a process share with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A life may hold this many whatever the others hold, so that one greedy guest cannot starve them.
const ASSURED: u64 = 16;

/// How many all lives hold.
static TAKEN: AtomicU64 = AtomicU64::new(0);

/// How many one life holds.
#[derive(Clone, Debug, Default)]
pub(super) struct Share(Arc<AtomicU64>);

/// One descriptor, which counts until this is dropped.
#[derive(Debug)]
pub(super) struct Held(Share);

impl Share {
    /// The limit that leaves no room for another, if there is none.
    pub(super) fn exhausted(&self) -> Option<u64> {
        if self.0.load(Relaxed) < ASSURED {
            return None;
        }
        // The rest is for the host's own records, connections and new lives.
        let for_guests = process_limit()? / 4 * 3;
        (TAKEN.load(Relaxed) >= for_guests).then_some(for_guests)
    }

    pub(super) fn take(&self) -> Held {
        self.0.fetch_add(1, Relaxed);
        TAKEN.fetch_add(1, Relaxed);
        Held(self.clone())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Relaxed);
        TAKEN.fetch_sub(1, Relaxed);
    }
}

#[cfg(unix)]
fn process_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}

#[cfg(not(unix))]
fn process_limit() -> Option<u64> {
    None
}
