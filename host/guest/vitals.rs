//! The part of a life that its world can reach while the guest is running.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::ledger::Ledger;
use super::symbols::SymbolCache;
use super::{AgeOf, Neighbours};
use crate::lifecycle::Remains;
use crate::lock;
use crate::record::Snapshot;

#[derive(Debug)]
pub(crate) struct Vitals {
    killed: AtomicBool,
    memory_fault: AtomicBool,
    ledger: Mutex<Ledger>,
    pub(super) file: Arc<SymbolCache>,
    pub(super) neighbours: Neighbours,
}

impl Vitals {
    pub(super) fn new(file: Arc<SymbolCache>, neighbours: Neighbours) -> Self {
        Self { killed: false.into(), memory_fault: false.into(), ledger: Mutex::default(), file, neighbours }
    }

    /// From now on, no host call starts or returns to the guest.
    pub(crate) fn kill(&self) {
        self.killed.store(true, Ordering::SeqCst);
    }

    pub(crate) fn is_killed(&self) -> bool {
        self.killed.load(Ordering::SeqCst)
    }

    pub(crate) fn inject_memory_fault(&self) {
        self.memory_fault.store(true, Ordering::Relaxed);
    }

    pub(super) fn take_memory_fault(&self) -> bool {
        self.memory_fault.swap(false, Ordering::Relaxed)
    }

    pub(crate) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        lock(&self.ledger)
    }

    pub(crate) fn snapshot(&self, now: Duration, age_of: AgeOf) -> Snapshot {
        let ledger = self.ledger();
        let polling = ledger.probes.polled(now, |path| self.neighbours.maker(path, now, age_of));
        Snapshot { polling, ..ledger.snapshot(now, &self.file.symbols()) }
    }

    /// All that the life leaves, now that it is over.
    pub(crate) fn remains(&self, now: Duration, age_of: AgeOf) -> Remains {
        let snapshot = self.snapshot(now, age_of);
        self.neighbours.note_end(now);
        self.ledger().remains(snapshot)
    }
}
