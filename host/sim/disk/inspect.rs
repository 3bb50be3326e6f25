//! Looking at a whole disk, for oracles and tests.

use std::iter;

use super::{Disk, Errno, FileKind, Fingerprint, InodeId};

impl Disk {
    /// A hash of every root's paths and contents. It is kept up to date, so asking costs nothing.
    pub fn fingerprint(&self) -> Fingerprint {
        self.tree.fingerprint()
    }

    /// A hash of what one file holds. Anything but a file has none.
    pub(crate) fn file_fingerprint(&self, file: InodeId) -> Option<Fingerprint> {
        self.tree.contents(file).ok().map(|contents| Fingerprint(contents.digest().0))
    }

    /// All the bytes of the file at a path, following symlinks.
    pub(crate) fn read_file(&self, base: InodeId, path: &str) -> Result<Vec<u8>, Errno> {
        let file = self.tree.find(base, path, true)?;
        if self.tree.is_directory(file) {
            return Err(Errno::IsDirectory);
        }
        self.read_all(file)
    }

    /// All the bytes of a file.
    pub(crate) fn read_all(&self, file: InodeId) -> Result<Vec<u8>, Errno> {
        let contents = self.tree.contents(file)?;
        // A sparse file can be larger than memory.
        let len = usize::try_from(contents.len()).map_err(|_| Errno::FileTooLarge)?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).map_err(|_| Errno::FileTooLarge)?;
        bytes.resize(len, 0);
        contents.read(0, &mut bytes);
        Ok(bytes)
    }

    /// Everything below a directory with its relative path, in order of name, parents before children.
    pub(crate) fn walk(&self, top: InodeId) -> impl Iterator<Item = (String, InodeId, FileKind)> {
        let mut path = String::new();
        // Each directory on the way down, with the length of its path.
        let mut levels = Vec::from_iter(self.read_dir(top).ok().map(|entries| (entries, 0)));
        iter::from_fn(move || {
            loop {
                let (entries, prefix_len) = levels.last_mut()?;
                let Some((name, inode, kind)) = entries.next() else {
                    levels.pop();
                    continue;
                };
                path.truncate(*prefix_len);
                path.push_str(name);
                let found = (path.clone(), inode, kind);
                if let Ok(entries) = self.read_dir(inode) {
                    path.push('/');
                    levels.push((entries, path.len()));
                }
                return Some(found);
            }
        })
    }
}
