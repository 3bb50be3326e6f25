//! What an execution did, call by call: where faults can go, and what happened to its files.

use std::sync::Arc;
use std::time::Duration;

use super::disk::{Fingerprint, InodeId};
use crate::lifecycle::{Attention, GuestId};

/// A drain that polls until its deadline makes millions of calls, and they would all be held in memory.
const MAX_STEPS: usize = 1 << 21;
/// So would the paths of those calls, which can be kilobytes long.
const MAX_PATH_BYTES: usize = 128 << 20;

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// Of all guests, in the order in which they took effect.
    pub(crate) steps: Vec<Step>,
    pub(crate) moments: Vec<Moment>,
    pub(crate) files: Vec<FileUse>,
    pub(super) path_bytes: usize,
    /// Those that guests listened on.
    pub(crate) ports: Vec<u16>,
}

impl Trace {
    /// With room for a short execution, which then allocates only once.
    pub(super) fn with_room() -> Self {
        Self { steps: Vec::with_capacity(64), files: Vec::with_capacity(32), ..Self::default() }
    }

    /// Whether further calls are left out.
    pub(crate) fn is_full(&self) -> bool {
        self.steps.len() >= MAX_STEPS || self.path_bytes >= MAX_PATH_BYTES
    }
}

/// A host call, or a life's end, with the state just before it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(crate) guest: GuestId,
    /// Which of the guest's calls it is, or `None` for its end.
    pub(crate) call: Option<u64>,
    pub(crate) at: Duration,
    /// How many effects the disk had logged.
    pub(crate) position: u64,
    /// How many events there had been.
    pub(crate) events: usize,
    pub(crate) attention: Attention,
    /// How many times the guest had grown a memory.
    pub(crate) growths: u32,
    /// What the call needed of the disk, and so which errors could have struck it.
    pub(crate) needs: Option<Needs>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Needs {
    Device,
    Space,
}

/// A time within a guest's wait, just after something else has happened that did not end it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) guest: GuestId,
    /// The step that is waiting.
    pub(crate) step: usize,
    /// How many steps there had been.
    pub(crate) steps: usize,
    /// Since the guest started.
    pub(crate) time: Duration,
}

#[derive(Clone, Debug)]
pub(crate) struct FileUse {
    pub(crate) step: usize,
    /// The path by which the guest reached the file.
    pub(crate) path: Arc<str>,
    pub(crate) action: FileAction,
}

#[derive(Clone, Debug, Hash)]
pub(crate) enum FileAction {
    /// Tried to open it to read what it held.
    Sought,
    OpenedToWrite {
        inode: InodeId,
        created: bool,
        size: u64,
    },
    /// `offset` is `None` in append mode.
    Wrote {
        inode: InodeId,
        offset: Option<u64>,
        old_size: u64,
    },
    /// An injected error struck a write.
    WriteFailed {
        inode: InodeId,
    },
    Resized {
        inode: InodeId,
        size: u64,
    },
    Synced {
        inode: InodeId,
    },
    /// Closed it after having it open to write.
    Closed {
        inode: InodeId,
        contents: Option<Fingerprint>,
    },
    /// Made a folder or a link.
    Made,
    Renamed {
        to: Arc<str>,
        inode: InodeId,
        contents: Option<Fingerprint>,
    },
    Removed,
}
