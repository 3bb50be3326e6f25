//! How a crowd of guests shares the cores and the supervisor, so that those that spin cannot starve the rest.

use std::num::NonZeroUsize;
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::thread;
use std::time::Duration;

use tokio::sync::Semaphore;

/// More than one, so that a core stays busy while a turn is handed over.
const TURNS_PER_CORE: usize = 2;
/// A guest that is interrupted this often with no wait in between is only computing.
const FREE_SLICES: u32 = 3;
/// A mutex that is taken is tried again at once this often, and then after pauses that double.
const YIELDS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

/// Locks a mutex without joining its queue.
///
/// A queue moves one thread at a time, and each has to win a core from the guests that spin before the next
/// is woken. A thousand guests in it would take seconds, with the thread that keeps their deadlines behind them.
pub(super) fn lock_unqueued<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    let (mut yields, mut pause) = (0..YIELDS, FIRST_PAUSE);
    loop {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(TryLockError::Poisoned(poisoned)) => return poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if yields.next().is_some() => thread::yield_now(),
            Err(TryLockError::WouldBlock) => {
                thread::sleep(pause);
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        }
    }
}

/// Guests that only compute take turns, once there are more of them than the cores can run.
///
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
