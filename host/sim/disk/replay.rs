//! Walking the log, to crash at any position of it.

use super::storage::Storage;
use super::tree::Tree;
use super::{Disk, Effect, PowerLoss, Settings};

/// A disk at one position, with nothing open.
#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    pub position: u64,
    pub tree: Tree,
    storage: Storage,
}

impl Snapshot {
    pub fn durable(tree: Tree, position: u64) -> Self {
        Self { position, storage: Storage::new(tree.clone()), tree }
    }

    pub fn advance(&mut self, effect: &Effect, settings: &Settings) {
        if let Some(unlinked) = self.tree.apply(effect) {
            self.tree.free_if_unlinked(unlinked);
        }
        self.storage.record(effect, settings);
        self.position += 1;
    }
}

/// A [`Replay`]'s place, which borrows nothing.
#[derive(Debug)]
pub(crate) struct Bookmark(Snapshot);

impl Disk {
    /// Carries on with a replay of this same disk.
    pub(crate) fn resume(&self, Bookmark(snapshot): Bookmark) -> Replay<'_> {
        let remaining = self.log.get((snapshot.position - self.log_start()) as usize..).unwrap_or_default();
        Replay::new(snapshot, remaining, self.settings)
    }
}

/// A cursor over a disk's log. At position `n`, the first `n` effects have happened.
///
/// A step costs what its effect touched, and a clone costs next to nothing.
#[derive(Clone, Debug)]
pub(crate) struct Replay<'a> {
    snapshot: Snapshot,
    remaining: &'a [Effect],
    settings: Settings,
}

impl<'a> Replay<'a> {
    pub(super) fn new(snapshot: Snapshot, remaining: &'a [Effect], settings: Settings) -> Self {
        Self { snapshot, remaining, settings }
    }

    /// The position, as [`Disk::position`] counts it.
    pub(crate) fn position(&self) -> u64 {
        self.snapshot.position
    }

    pub(crate) fn bookmark(self) -> Bookmark {
        Bookmark(self.snapshot)
    }

    /// Steps over the next effect and returns it, unless the log has ended.
    pub(crate) fn advance(&mut self) -> Option<&'a Effect> {
        let effect = self.remaining.split_off_first()?;
        self.snapshot.advance(effect, &self.settings);
        Some(effect)
    }

    /// Steps forward to a position, or to the end of the log. It never goes back.
    pub(crate) fn advance_to(&mut self, position: u64) {
        while self.position() < position && self.advance().is_some() {}
    }

    /// The disk that killing every guest here leaves, with nothing open and an empty log.
    ///
    /// What was unsynced still is, so a later power loss can take it.
    pub(crate) fn after_kill(&self) -> Disk {
        Disk::starting_at(self.snapshot.clone(), self.settings)
    }

    /// What a power loss may leave here. It costs time in proportion to what is unsynced.
    ///
    /// Within the [limits](Settings::history_limit), only a sync or a failed one rules states out. So
    /// a sweep meets every state if it asks just before each of those, and at the end.
    pub(crate) fn power_loss(&self) -> PowerLoss {
        PowerLoss::new(&self.snapshot.storage, self.position(), self.settings)
    }
}
