//! The small values that the disk's calls take and return.

pub(crate) use crate::scenario::DiskModel;

/// Nanoseconds since the Unix epoch.
pub(crate) type Timestamp = u64;

/// Names a file, directory or symlink on one disk. A removed inode's number is not used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct InodeId(pub(super) u64);

impl InodeId {
    /// The inode number, which is never 0.
    pub(crate) fn number(self) -> u64 {
        self.0
    }
}

/// A disk's crash model and limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    /// What a sync promises about names.
    pub model: DiskModel,
    /// The most bytes that the disk holds. Holes, inodes and directory entries count too.
    pub size_limit: u64,
    /// The most bytes kept of the log, and again of unsynced effects.
    ///
    /// Past it the log forgets its oldest positions, and the oldest unsynced effects land.
    pub history_limit: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self { model: DiskModel::default(), size_limit: 256 << 20, history_limit: 64 << 20 }
    }
}

/// How to open a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OpenOptions {
    /// Follow a symlink in the last component.
    pub follow: bool,
    /// Create a missing file.
    pub create: bool,
    /// With `create`, fail if the name is taken.
    pub exclusive: bool,
    /// Empty an existing file.
    pub truncate: bool,
    /// Fail unless the path names a directory.
    pub directory: bool,
    /// The caller means to write, which a directory refuses. `create` and `truncate` imply it.
    pub write: bool,
}

/// What an inode is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum FileKind {
    /// A regular file.
    File,
    /// A directory.
    Directory,
    /// A symbolic link.
    Symlink,
}

/// An inode's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stat {
    /// Which inode this is.
    pub inode: InodeId,
    /// What it is.
    pub kind: FileKind,
    /// Its hard links. A directory's include its own `.` and each subdirectory's `..`.
    pub links: u64,
    /// The length of a file or of a symlink's target. A directory takes one block.
    pub size: u64,
    /// When it was created, unless set since: reads leave it alone, as under `noatime`.
    pub accessed: Timestamp,
    /// When its contents last changed.
    pub modified: Timestamp,
    /// When its contents or attributes last changed.
    pub changed: Timestamp,
}

/// Why the disk refused a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub(crate) enum Errno {
    /// `EBADF`: the inode is gone, or a call for files was given something else.
    #[error("bad file descriptor")]
    BadDescriptor,
    /// `EBUSY`
    #[error("resource busy")]
    Busy,
    /// `EEXIST`
    #[error("file exists")]
    Exists,
    /// `EFBIG`
    #[error("file too large")]
    FileTooLarge,
    /// `EINVAL`
    #[error("invalid argument")]
    Invalid,
    /// `EISDIR`
    #[error("is a directory")]
    IsDirectory,
    /// `ELOOP`
    #[error("too many levels of symbolic links")]
    Loop,
    /// `ENAMETOOLONG`
    #[error("file name too long")]
    NameTooLong,
    /// `ENOENT`
    #[error("no such file or directory")]
    NoEntry,
    /// `ENOSPC`
    #[error("no space left on device")]
    NoSpace,
    /// `ENOTDIR`
    #[error("not a directory")]
    NotDirectory,
    /// `ENOTEMPTY`
    #[error("directory not empty")]
    NotEmpty,
    /// `EPERM`, which is also the answer to a path that leaves its base directory.
    #[error("operation not permitted")]
    NotPermitted,
    /// `EMLINK`
    #[error("too many links")]
    TooManyLinks,
}
