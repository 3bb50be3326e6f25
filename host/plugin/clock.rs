//! The thread that holds a plugin's instances to their deadlines.
//!
//! The embedder's timers cannot, as they stand still while a guest spins on their thread. A call
//! only stores its deadline and stirs this clock, which costs one load while it is already ticking.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::keeper::Keeper;
use crate::lifecycle::earliest;
use crate::lock;
use crate::real::TICK;

pub(super) struct Clock {
    began: Instant,
    /// The instances that have not been reaped, by their numbers.
    living: Mutex<BTreeMap<u32, Arc<Keeper>>>,
    /// Something may have changed since the thread last looked.
    stirred: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Clock {
    /// The thread lasts as long as the clock.
    pub(super) fn start() -> io::Result<Arc<Self>> {
        let clock = Arc::new(Self {
            began: Instant::now(),
            living: Mutex::default(),
            stirred: false.into(),
            thread: OnceLock::new(),
        });
        let weak = Arc::downgrade(&clock);
        let thread =
            thread::Builder::new().name("plugin deadlines".into()).spawn(move || keep_time(&weak))?;
        clock.thread.get_or_init(|| thread.thread().clone());
        Ok(clock)
    }

    pub(super) fn now(&self) -> Duration {
        self.began.elapsed()
    }

    pub(super) fn watch(&self, keeper: Arc<Keeper>) {
        lock(&self.living).insert(keeper.number, keeper);
    }

    pub(super) fn forget(&self, keeper: &Keeper) {
        lock(&self.living).remove(&keeper.number);
    }

    pub(super) fn living(&self) -> Vec<Arc<Keeper>> {
        lock(&self.living).values().cloned().collect()
    }

    /// Has the thread look again, because a guest is about to compute or a deadline has moved.
    pub(super) fn stir(&self) {
        if !self.stirred.load(SeqCst) && !self.stirred.swap(true, SeqCst) {
            self.unpark();
        }
    }

    fn unpark(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}

impl Drop for Clock {
    fn drop(&mut self) {
        self.unpark();
    }
}

fn keep_time(clock: &Weak<Clock>) {
    while let Some(clock) = clock.upgrade() {
        // Both are read before the deadlines are, so whatever changes later is seen in another round.
        let stirred = clock.stirred.swap(false, SeqCst);
        let living = clock.living();
        let computing = living.iter().filter(|keeper| keeper.interrupt_if_computing()).count();
        let due = earliest(living.iter().map(|keeper| keeper.tick()));
        let pause = due.map_or(Duration::MAX, |due| due.saturating_sub(clock.now()));
        drop((living, clock));
        match stirred || computing > 0 {
            // Unlike parking, this lets calls stir the clock without a system call.
            true => thread::sleep(pause.min(TICK)),
            false => thread::park_timeout(pause),
        }
    }
}
