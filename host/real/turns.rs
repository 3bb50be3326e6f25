//! Guests that only compute take turns, so that a crowd of them cannot starve the rest.
//!
//! Left to the OS, a hundred spinning threads stand before each thread that wakes, and so before every
//! handover of a mutex. A drain is a long chain of those.

use std::num::NonZeroUsize;
use std::thread;

use tokio::sync::Semaphore;

/// More than one, so that a core stays busy while a turn is handed over.
const TURNS_PER_CORE: usize = 2;
/// A guest that is interrupted this often with no wait in between is only computing.
const FREE_SLICES: u32 = 3;

/// A turn lasts until the next tick and is never given back, so a guest that is stuck in one holds up nobody.
pub(super) struct Turns {
    left: Semaphore,
    per_tick: usize,
}

impl Turns {
    pub(super) fn new() -> Self {
        let per_tick = TURNS_PER_CORE * thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self { left: Semaphore::new(per_tick), per_tick }
    }

    /// First come, first served.
    pub(super) async fn take(&self) {
        if let Ok(turn) = self.left.acquire().await {
            turn.forget();
        }
    }

    /// If so, guests may be waiting for the next tick.
    pub(super) fn are_used_up(&self) -> bool {
        self.left.available_permits() == 0
    }

    pub(super) fn tick(&self) {
        self.left.add_permits(self.per_tick.saturating_sub(self.left.available_permits()));
    }
}

/// How long one guest has gone without waiting.
#[derive(Default)]
pub(super) struct Streak {
    waits: u64,
    slices: u32,
}

impl Streak {
    /// Notes an interruption of the guest, which has made `waits` waits in all.
    pub(super) fn needs_turn(&mut self, waits: u64) -> bool {
        let has_waited = std::mem::replace(&mut self.waits, waits) != waits;
        self.slices = if has_waited { 0 } else { self.slices.saturating_add(1) };
        self.slices >= FREE_SLICES
    }
}
