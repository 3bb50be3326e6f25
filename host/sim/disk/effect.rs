//! What the log holds.

use std::sync::Arc;

use super::{InodeId, Timestamp};

/// One successful change to the disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Effect {
    /// When it was made.
    pub time: Timestamp,
    /// What was done.
    pub change: Change,
}

/// A name in a directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Entry {
    /// The directory that holds the name.
    pub directory: InodeId,
    /// One path component.
    pub name: Arc<str>,
}

/// What an inode starts as.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NewInode {
    /// An empty file.
    File,
    /// An empty directory.
    Directory,
    /// A symlink, with its target.
    Symlink(Arc<str>),
}

/// What an [`Effect`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    /// A new inode got its first name.
    Created {
        /// The new inode.
        inode: InodeId,
        /// Its name.
        entry: Entry,
        /// What it is.
        new: NewInode,
    },
    /// A file or symlink got another name.
    Linked {
        /// The file or symlink.
        inode: InodeId,
        /// The new name.
        entry: Entry,
    },
    /// A name was unlinked, or an empty directory removed.
    Removed {
        /// What the name led to.
        inode: InodeId,
        /// The name.
        entry: Entry,
    },
    /// An inode moved from one name to another.
    Renamed {
        /// The inode that moved.
        inode: InodeId,
        /// Its old name.
        from: Entry,
        /// Its new name.
        to: Entry,
        /// What the new name led to before.
        replaced: Option<InodeId>,
    },
    /// Bytes were written to a file.
    Written {
        /// The file.
        inode: InodeId,
        /// Where the bytes went. It equals `old_len` for an append.
        offset: u64,
        /// The bytes that were stored, at least one.
        data: Arc<[u8]>,
        /// The file's length before the write.
        old_len: u64,
    },
    /// A file was truncated or extended.
    Resized {
        /// The file.
        inode: InodeId,
        /// Its length before.
        old_len: u64,
        /// Its length after.
        new_len: u64,
    },
    /// Timestamps were set.
    TimesSet {
        /// Whose they are.
        inode: InodeId,
        /// The new access time, if it was set.
        accessed: Option<Timestamp>,
        /// The new modification time, if it was set.
        modified: Option<Timestamp>,
    },
    /// A sync succeeded.
    Synced {
        /// The file or directory.
        inode: InodeId,
    },
    /// A sync failed.
    SyncFailed {
        /// The file or directory.
        inode: InodeId,
    },
}

impl Change {
    /// The inode that the change is about.
    pub(crate) fn inode(&self) -> InodeId {
        match *self {
            Self::Created { inode, .. }
            | Self::Linked { inode, .. }
            | Self::Removed { inode, .. }
            | Self::Renamed { inode, .. }
            | Self::Written { inode, .. }
            | Self::Resized { inode, .. }
            | Self::TimesSet { inode, .. }
            | Self::Synced { inode }
            | Self::SyncFailed { inode } => inode,
        }
    }

    /// The name that the inode gains.
    pub(super) fn new_entry(&self) -> Option<&Entry> {
        match self {
            Self::Created { entry, .. } | Self::Linked { entry, .. } | Self::Renamed { to: entry, .. } => {
                Some(entry)
            }
            _ => None,
        }
    }

    /// The name that the inode loses.
    pub(super) fn old_entry(&self) -> Option<&Entry> {
        match self {
            Self::Removed { entry, .. } | Self::Renamed { from: entry, .. } => Some(entry),
            _ => None,
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.old_entry().into_iter().chain(self.new_entry())
    }

    pub(super) fn is_directory_operation(&self) -> bool {
        self.entries().next().is_some()
    }

    /// The inode that ends up with one name fewer.
    pub(super) fn unlinked(&self) -> Option<InodeId> {
        match *self {
            Self::Removed { inode, .. } => Some(inode),
            Self::Renamed { replaced, .. } => replaced,
            _ => None,
        }
    }
}

impl Effect {
    /// About how much memory the effect holds. Not `size_of`, as limits must act alike on every machine.
    pub(super) fn footprint(&self) -> u64 {
        const FIXED_BYTES: usize = 128;
        let names: usize = self.change.entries().map(|entry| entry.name.len()).sum();
        let payload = match &self.change {
            Change::Written { data, .. } => data.len(),
            Change::Created { new: NewInode::Symlink(target), .. } => target.len(),
            _ => 0,
        };
        (FIXED_BYTES + names + payload) as u64
    }
}
