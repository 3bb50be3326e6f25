//! The calls that take a base directory and a path.
//!
//! Where several errors apply, the checks come in the kernel's order.

use std::iter;

use super::path::{self, Intent, Leaf, Resolved};
use super::tree::{Body, INODE_BYTES, entry_bytes};
use super::{Change, Disk, Entry, Errno, FileKind, InodeId, NewInode, OpenOptions, Stat, Timestamp};

/// ext4's limit.
const MAX_HARD_LINKS: u64 = 65_000;

impl Disk {
    /// Opens a file or directory, which then outlives its names until it is [closed](Self::close).
    pub(crate) fn open(
        &mut self,
        base: InodeId,
        path: &str,
        options: OpenOptions,
        now: Timestamp,
    ) -> Result<InodeId, Errno> {
        let OpenOptions { follow, create, exclusive, truncate, directory, write } = options;
        if directory && (create || exclusive || truncate) {
            self.tree.directory(base)?;
            return Err(Errno::Invalid);
        }
        let must_be_new = create && exclusive;
        let inode = match self.tree.resolve(base, path, Intent { follow: follow && !must_be_new, create })? {
            Resolved::Missing(leaf) if create => self.create(leaf.to_entry(), NewInode::File, now)?,
            Resolved::Missing(_) => return Err(Errno::NoEntry),
            Resolved::Existing(_) if must_be_new => return Err(Errno::Exists),
            Resolved::Existing(inode) => {
                match self.tree.inode(inode)?.kind() {
                    FileKind::Symlink => return Err(Errno::Loop),
                    FileKind::Directory if write || create || truncate => return Err(Errno::IsDirectory),
                    FileKind::File if directory => return Err(Errno::NotDirectory),
                    FileKind::File if truncate => self.set_len(inode, 0, now)?,
                    FileKind::File | FileKind::Directory => {}
                }
                inode
            }
        };
        *self.open_counts.entry(inode).or_default() += 1;
        Ok(inode)
    }

    /// The attributes of what a path leads to.
    pub(crate) fn stat_at(&self, base: InodeId, path: &str, follow: bool) -> Result<Stat, Errno> {
        let inode = match path::sole_name(path) {
            // `wasmtime-wasi` takes a shortcut here, which overlooks a trailing slash.
            Some(name) if !follow => self.tree.at(self.tree.leaf(base, name)?)?,
            _ => self.tree.find(base, path, follow)?,
        };
        self.stat(inode)
    }

    /// [Sets the times](Self::set_times) of what a path leads to.
    pub(crate) fn set_times_at(
        &mut self,
        base: InodeId,
        path: &str,
        follow: bool,
        accessed: Option<Timestamp>,
        modified: Option<Timestamp>,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let inode = if follow {
            self.tree.find(base, path, true)?
        } else {
            let leaf = self.tree.leaf(base, path)?;
            if accessed.is_none() && modified.is_none() {
                // With nothing to set, the kernel does not look at the name.
                return path::check_no_nul(leaf.name);
            }
            self.tree.at(leaf)?
        };
        self.set_times(inode, accessed, modified, now)
    }

    /// Creates a directory.
    pub(crate) fn create_dir(&mut self, base: InodeId, path: &str, now: Timestamp) -> Result<(), Errno> {
        let entry = self.tree.vacancy(self.tree.leaf(base, path::trim_slashes(path))?)?;
        self.create(entry, NewInode::Directory, now).map(drop)
    }

    /// Creates a symlink at `path`. Its target need not exist, but must be relative.
    pub(crate) fn symlink(
        &mut self,
        target: &str,
        base: InodeId,
        path: &str,
        now: Timestamp,
    ) -> Result<(), Errno> {
        self.tree.directory(base)?;
        path::check_relative(target)?;
        let leaf = self.tree.leaf(base, path)?;
        path::check_no_nul(leaf.name)?;
        path::check(target)?;
        let entry = self.tree.vacancy(leaf)?;
        self.create(entry, NewInode::Symlink(target.into()), now).map(drop)
    }

    /// The target of a symlink. An absolute one, which only an import can bring, is withheld.
    pub(crate) fn read_link(&self, base: InodeId, path: &str) -> Result<&str, Errno> {
        let inode = self.tree.at(self.tree.leaf(base, path)?)?;
        let Body::Symlink(target) = &self.tree.inode(inode)?.body else { return Err(Errno::Invalid) };
        path::check_relative(target)?;
        Ok(target)
    }

    /// Gives a file, or a symlink itself, another name.
    pub(crate) fn link(
        &mut self,
        old_base: InodeId,
        old_path: &str,
        new_base: InodeId,
        new_path: &str,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let (old, new) = self.leaves(old_base, old_path, new_base, new_path)?;
        let inode = self.tree.at(old)?;
        let entry = self.tree.vacancy(new)?;
        if self.tree.is_directory(inode) {
            return Err(Errno::NotPermitted);
        }
        if self.tree.inode(inode)?.names >= MAX_HARD_LINKS {
            return Err(Errno::TooManyLinks);
        }
        self.require_space(entry_bytes(&entry.name))?;
        self.commit(Change::Linked { inode, entry }, now);
        Ok(())
    }

    /// Removes the name of a file or symlink.
    pub(crate) fn unlink(&mut self, base: InodeId, path: &str, now: Timestamp) -> Result<(), Errno> {
        let leaf = self.tree.leaf(base, path)?;
        let inode = self.tree.at(leaf)?;
        if self.tree.is_directory(inode) {
            return Err(Errno::IsDirectory);
        }
        self.commit(Change::Removed { inode, entry: leaf.to_entry() }, now);
        Ok(())
    }

    /// Removes an empty directory. As in `wasmtime-wasi`, a trailing slash is invalid.
    pub(crate) fn remove_dir(&mut self, base: InodeId, path: &str, now: Timestamp) -> Result<(), Errno> {
        let leaf = self.tree.leaf(base, path)?;
        if leaf.is_dot() {
            return Err(Errno::Invalid);
        }
        let inode = self.tree.at(leaf)?;
        self.require_empty_directory(inode)?;
        self.commit(Change::Removed { inode, entry: leaf.to_entry() }, now);
        Ok(())
    }

    /// Moves a name, replacing a file or empty directory that is in the way.
    pub(crate) fn rename(
        &mut self,
        old_base: InodeId,
        old_path: &str,
        new_base: InodeId,
        new_path: &str,
        now: Timestamp,
    ) -> Result<(), Errno> {
        let (old, new) =
            self.leaves(old_base, path::trim_slashes(old_path), new_base, path::trim_slashes(new_path))?;
        path::check_length(old.name)?;
        path::check_length(new.name)?;
        if old.is_dot() || new.is_dot() {
            return Err(Errno::Busy);
        }
        let (from, inode) = self.tree.entry(old)?.ok_or(Errno::NoEntry)?;
        let (to, replaced) = match self.tree.entry(new)? {
            Some((entry, replaced)) => (entry, Some(replaced)),
            None => (new.to_entry(), None),
        };
        if old.directory != new.directory {
            if self.is_within(new.directory, inode) {
                return Err(Errno::Invalid);
            }
            if replaced.is_some_and(|replaced| self.is_within(old.directory, replaced)) {
                return Err(Errno::NotEmpty);
            }
        }
        let moves_directory = self.tree.is_directory(inode);
        if !moves_directory && (old_path.ends_with('/') || new_path.ends_with('/')) {
            return Err(Errno::NotDirectory);
        }
        match replaced {
            Some(replaced) if replaced == inode => return Ok(()),
            Some(replaced) if moves_directory => self.require_empty_directory(replaced)?,
            Some(replaced) if self.tree.is_directory(replaced) => return Err(Errno::IsDirectory),
            Some(_) => {}
            None => self.require_space(entry_bytes(new.name).saturating_sub(entry_bytes(old.name)))?,
        }
        self.commit(Change::Renamed { inode, from, to, replaced }, now);
        Ok(())
    }

    pub(super) fn create(&mut self, entry: Entry, new: NewInode, now: Timestamp) -> Result<InodeId, Errno> {
        let target_bytes = if let NewInode::Symlink(target) = &new { target.len() as u64 } else { 0 };
        self.require_space(INODE_BYTES + entry_bytes(&entry.name) + target_bytes)?;
        let inode = self.tree.next_inode();
        self.commit(Change::Created { inode, entry, new }, now);
        Ok(inode)
    }

    fn leaves<'a>(
        &self,
        old_base: InodeId,
        old_path: &'a str,
        new_base: InodeId,
        new_path: &'a str,
    ) -> Result<(Leaf<'a>, Leaf<'a>), Errno> {
        self.tree.directory(new_base)?;
        let (old, new) = (self.tree.leaf(old_base, old_path)?, self.tree.leaf(new_base, new_path)?);
        path::check_no_nul(old.name)?;
        path::check_no_nul(new.name)?;
        Ok((old, new))
    }

    fn require_empty_directory(&self, inode: InodeId) -> Result<(), Errno> {
        if self.tree.directory(inode)?.entries.is_empty() { Ok(()) } else { Err(Errno::NotEmpty) }
    }

    fn is_within(&self, directory: InodeId, ancestor: InodeId) -> bool {
        self.tree.is_directory(ancestor)
            && iter::successors(Some(directory), |&id| self.tree.directory(id).ok()?.parent)
                .any(|id| id == ancestor)
    }
}
