//! The simulated disk: a Linux file system as plain data, and what a crash leaves of it.
//!
//! A [`Disk`] answers calls shaped like WASI's, as `wasmtime-wasi` answers them on ext4, and logs
//! each change as an [`Effect`]. While a guest runs, nothing works out what is durable. A [`Replay`]
//! does that afterwards, from the log, and gives the disk that a kill leaves at any position and the
//! states that a [`PowerLoss`] may leave there.

mod contents;
mod digest;
mod effect;
mod folder;
mod handles;
mod inspect;
mod names;
mod path;
mod power_loss;
mod replay;
mod start;
mod states;
mod storage;
#[cfg(test)]
mod tests;
mod tree;
mod types;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use digest::Fingerprint;
pub(crate) use effect::{Change, Effect, Entry, NewInode};
pub use folder::FolderError;
pub(crate) use power_loss::PowerLoss;
pub(crate) use replay::Bookmark;
pub(crate) use replay::Replay;
pub(crate) use types::{DiskModel, Errno, FileKind, InodeId, OpenOptions, Settings, Stat, Timestamp};

use replay::Snapshot;
use start::Start;
use tree::Tree;

/// Room for a short run's effects, so that its log is allocated once.
const FIRST_LOG_CAPACITY: usize = 16;

/// The simulated disk, with every granted folder on it.
///
/// A [`Simulator`](super::Simulator) reads files from it and exports it. A clone shares every file with the original until one of them changes it.
#[derive(Clone, Debug)]
pub struct Disk {
    settings: Settings,
    tree: Tree,
    open_counts: BTreeMap<InodeId, u64>,
    start: Arc<Start>,
    log: Vec<Effect>,
    log_bytes: u64,
}

impl Disk {
    /// An empty disk, with no root yet.
    pub(crate) fn new(settings: Settings) -> Self {
        Self::starting_at(Snapshot::durable(Tree::default(), 0), settings)
    }

    fn starting_at(start: Snapshot, settings: Settings) -> Self {
        Self::with_empty_log(start.tree.clone(), start.into(), settings)
    }

    /// This disk as the next execution finds it, with nothing open and a log of its own.
    pub(crate) fn continued(self: &Arc<Self>) -> Self {
        match self.log.is_empty() {
            true => Self::clone(self),
            false => Self::with_empty_log(self.tree.clone(), Start::after(self.clone()), self.settings),
        }
    }

    fn with_empty_log(tree: Tree, start: Start, settings: Settings) -> Self {
        Self {
            settings,
            tree,
            open_counts: BTreeMap::new(),
            start: Arc::new(start),
            log: Vec::new(),
            log_bytes: 0,
        }
    }

    /// Adds an empty root directory, and then [settles](Self::settle) the disk.
    pub(crate) fn add_root(&mut self, now: Timestamp) -> InodeId {
        let root = self.tree.add_root(now);
        self.settle();
        root
    }

    /// Makes all that is on the disk durable, as if it had always been there, and empties the log.
    pub(crate) fn settle(&mut self) {
        let mut tree = self.tree.clone();
        for &inode in self.open_counts.keys() {
            tree.free_if_unlinked(inode);
        }
        self.start = Arc::new(Snapshot::durable(tree, self.position()).into());
        self.log = Vec::new();
        self.log_bytes = 0;
    }

    /// The bytes that count against [`Settings::size_limit`].
    pub(crate) fn used_bytes(&self) -> u64 {
        self.tree.used_bytes()
    }

    /// How many effects have ever been logged. The count carries on across crashes.
    pub(crate) fn position(&self) -> u64 {
        self.log_start() + self.log.len() as u64
    }

    /// The position of the first effect in [`log`](Self::log).
    ///
    /// It moves on when the log outgrows [`Settings::history_limit`].
    pub(crate) fn log_start(&self) -> u64 {
        self.start.position
    }

    /// The effects from [`log_start`](Self::log_start) on, oldest first.
    pub(crate) fn log(&self) -> &[Effect] {
        &self.log
    }

    /// Walks the log from its start.
    pub(crate) fn replay(&self) -> Replay<'_> {
        Replay::new(self.start.snapshot(), &self.log, self.settings)
    }

    /// What a power loss may leave now. This replays the log: to ask at many positions, keep a [`Replay`].
    pub(crate) fn power_loss(&self) -> PowerLoss {
        let mut replay = self.replay();
        replay.advance_to(self.position());
        replay.power_loss()
    }

    /// Makes a change that has passed its checks. Every change that a guest makes comes through here.
    fn commit(&mut self, change: Change, time: Timestamp) {
        let effect = Effect { time, change };
        if let Some(unlinked) = self.tree.apply(&effect)
            && !self.open_counts.contains_key(&unlinked)
        {
            self.tree.free_if_unlinked(unlinked);
        }
        if self.log.is_empty() {
            self.log.reserve(FIRST_LOG_CAPACITY);
        }
        self.log_bytes += effect.footprint();
        self.log.push(effect);
        if self.log_bytes > self.settings.history_limit {
            self.fold_log();
        }
    }

    /// Moves the older half of the log into `start`, which forgets those positions and nothing else.
    #[cold]
    fn fold_log(&mut self) {
        let mut start = self.start.snapshot();
        let mut folded = 0;
        while self.log_bytes > self.settings.history_limit / 2 {
            let effect = &self.log[folded];
            start.advance(effect, &self.settings);
            self.log_bytes -= effect.footprint();
            folded += 1;
        }
        self.start = Arc::new(start.into());
        self.log.drain(..folded);
    }

    fn free_bytes(&self) -> u64 {
        self.settings.size_limit.saturating_sub(self.used_bytes())
    }

    fn require_space(&self, bytes: u64) -> Result<(), Errno> {
        if bytes > self.free_bytes() { Err(Errno::NoSpace) } else { Ok(()) }
    }
}
