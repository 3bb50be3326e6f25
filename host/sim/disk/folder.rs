//! Copying between real folders and the disk. Nothing else in the disk touches the host.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Component, Path, PathBuf};

use super::contents::{Contents, count_before};
use super::tree::{Body, entry_bytes};
use super::{Change, Disk, Entry, InodeId, NewInode, Timestamp};

const READ_BYTES: usize = 64 << 10;

/// Why a folder could not be imported or exported.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    /// The folder is larger than the disk.
    #[error("{path} does not fit on the simulated disk, which holds {limit} bytes; raise --max-disk")]
    TooLarge {
        /// The first entry that did not fit.
        path: PathBuf,
        /// The disk's size limit.
        limit: u64,
    },
    /// The host refused a read.
    #[error("cannot read {path}")]
    Unreadable {
        /// What was being read.
        path: PathBuf,
        /// The host's error.
        source: io::Error,
    },
    /// The folder holds a socket, pipe or device.
    #[error("{path} is not a file, folder or symlink, so it cannot be simulated")]
    Special {
        /// The entry.
        path: PathBuf,
    },
    /// A name or a symlink's target is not UTF-8, which WASI requires.
    #[error("the name or target of {path} is not UTF-8")]
    NotUtf8 {
        /// The entry.
        path: PathBuf,
    },
    /// The destination is something other than a new or empty folder.
    #[error("{path} already exists and is not an empty folder")]
    Occupied {
        /// The destination.
        path: PathBuf,
    },
    /// The host refused a write.
    #[error("cannot write {path}")]
    Unwritable {
        /// What was being written.
        path: PathBuf,
        /// The host's error.
        source: io::Error,
    },
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> FolderError {
    move |source| FolderError::Unreadable { path: path.into(), source }
}

fn unwritable(path: &Path) -> impl Fn(io::Error) -> FolderError {
    move |source| FolderError::Unwritable { path: path.into(), source }
}

impl Disk {
    /// Copies a host folder in as a new root, and then [settles](Self::settle) the disk.
    ///
    /// Symlinks inside it are copied, not followed. Every timestamp is `now`, and inodes are numbered
    /// in order of name, so the result is the same on every machine. An error leaves the disk as it was.
    pub(crate) fn import(&mut self, folder: &Path, now: Timestamp) -> Result<InodeId, FolderError> {
        let mut import =
            Import { disk: self.clone(), hard_links: BTreeMap::new(), buffer: vec![0; READ_BYTES], now };
        // Folding the log would work out what is durable, though all of it is about to be.
        import.disk.settings.history_limit = u64::MAX;
        let root = import.disk.add_root(now);
        let mut unvisited = vec![(folder.to_owned(), root)];
        while let Some((folder, directory)) = unvisited.pop() {
            let mut paths = fs::read_dir(&folder)
                .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>())
                .map_err(unreadable(&folder))?;
            paths.sort();
            for path in paths {
                let inode = import.copy(&path, directory)?;
                if import.disk.tree.is_directory(inode) {
                    unvisited.push((path, inode));
                }
            }
        }
        import.disk.settle();
        *self = Self { settings: self.settings, ..import.disk };
        Ok(root)
    }

    /// Copies a directory out to a host folder, which must be new or empty, and not a symlink.
    ///
    /// Each entry is made by a call that fails if its name is taken, so nothing is overwritten and no
    /// symlink is written through. Times are not copied.
    pub(crate) fn export(&self, directory: InodeId, folder: &Path) -> Result<(), FolderError> {
        prepare_destination(folder)?;
        let mut first_paths = BTreeMap::<InodeId, PathBuf>::new();
        for (relative, id, _) in self.walk(directory) {
            let path = folder.join(&relative);
            let Ok(inode) = self.tree.inode(id) else { continue };
            let made = match (&inode.body, first_paths.get(&id)) {
                _ if !is_plain(&relative) => Err(io::ErrorKind::InvalidFilename.into()),
                (Body::Directory(_), _) => fs::create_dir(&path),
                (Body::Symlink(target), _) => create_symlink(target, &path),
                (Body::File(_), Some(first)) => fs::hard_link(first, &path),
                (Body::File(contents), None) => create_file(contents, &path),
            };
            made.map_err(unwritable(&path))?;
            if inode.names > 1 {
                first_paths.entry(id).or_insert(path);
            }
        }
        Ok(())
    }
}

struct Import {
    disk: Disk,
    hard_links: BTreeMap<(u64, u64), InodeId>,
    buffer: Vec<u8>,
    now: Timestamp,
}

impl Import {
    /// Copies one entry, but not what is inside a folder.
    fn copy(&mut self, path: &Path, directory: InodeId) -> Result<InodeId, FolderError> {
        let limit = self.disk.settings.size_limit;
        let too_large = |_| FolderError::TooLarge { path: path.into(), limit };
        let not_utf8 = || FolderError::NotUtf8 { path: path.into() };

        let name = path.file_name().and_then(|name| name.to_str()).ok_or_else(not_utf8)?;
        let entry = Entry { directory, name: name.into() };
        let metadata = fs::symlink_metadata(path).map_err(unreadable(path))?;
        let identity = shared_identity(&metadata);
        if let Some(&inode) = identity.and_then(|identity| self.hard_links.get(&identity)) {
            self.disk.require_space(entry_bytes(name)).map_err(too_large)?;
            self.disk.commit(Change::Linked { inode, entry }, self.now);
            return Ok(inode);
        }
        let new = match metadata.file_type() {
            kind if kind.is_file() => NewInode::File,
            kind if kind.is_dir() => NewInode::Directory,
            kind if kind.is_symlink() => {
                let target = fs::read_link(path).map_err(unreadable(path))?;
                NewInode::Symlink(target.to_str().ok_or_else(not_utf8)?.into())
            }
            _ => return Err(FolderError::Special { path: path.into() }),
        };
        let inode = self.disk.create(entry, new, self.now).map_err(too_large)?;
        self.hard_links.extend(identity.map(|identity| (identity, inode)));
        if metadata.is_file() {
            // Sized first, so that a huge file is refused unread.
            self.disk.set_len(inode, metadata.len(), self.now).map_err(too_large)?;
            let mut file = File::open(path).map_err(unreadable(path))?;
            for offset in (0..metadata.len()).step_by(READ_BYTES) {
                let chunk = &mut self.buffer[..count_before(metadata.len(), offset, READ_BYTES)];
                file.read_exact(chunk).map_err(unreadable(path))?;
                self.disk.write_at(inode, offset, chunk, self.now).map_err(too_large)?;
                // All of it is about to be settled, and the log would hold a second copy.
                self.disk.log.clear();
            }
        }
        Ok(inode)
    }
}

fn prepare_destination(folder: &Path) -> Result<(), FolderError> {
    // A trailing slash would have the host look through a symlink.
    let is_empty_folder = match fs::symlink_metadata(folder.components().as_path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return fs::create_dir_all(folder).map_err(unwritable(folder));
        }
        Err(error) => return Err(unwritable(folder)(error)),
        Ok(metadata) => {
            metadata.is_dir() && fs::read_dir(folder).map_err(unreadable(folder))?.next().is_none()
        }
    };
    if is_empty_folder { Ok(()) } else { Err(FolderError::Occupied { path: folder.into() }) }
}

/// Whether the host reads each name as one name. Windows would not, given `..\x` or `C:`.
fn is_plain(relative: &str) -> bool {
    relative.split('/').all(|name| Path::new(name).components().eq([Component::Normal(name.as_ref())]))
}

fn create_file(contents: &Contents, path: &Path) -> io::Result<()> {
    let mut file = BufWriter::new(File::create_new(path)?);
    let mut end = 0;
    for (offset, bytes) in contents.runs() {
        if offset != end {
            file.seek(SeekFrom::Start(offset))?;
        }
        file.write_all(bytes)?;
        end = offset + bytes.len() as u64;
    }
    file.into_inner()?.set_len(contents.len())
}

/// What the hard links to one host file have in common, if there are several.
#[cfg(unix)]
fn shared_identity(metadata: &Metadata) -> Option<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    (!metadata.is_dir() && metadata.nlink() > 1).then(|| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn shared_identity(_: &Metadata) -> Option<(u64, u64)> {
    None
}

#[cfg(unix)]
fn create_symlink(target: &str, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

#[cfg(not(unix))]
fn create_symlink(_: &str, _: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "symlinks are exported only on Unix"))
}
