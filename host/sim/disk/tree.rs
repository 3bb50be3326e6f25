//! The inode table, and what each effect does to it.
//!
//! Inodes refer to each other by number, so nothing here recurses, however deep the directories go.

use std::sync::Arc;

use imbl::OrdMap;

use super::contents::Contents;
use super::digest::{self, Digest, UNREACHABLE};
use super::{Change, Effect, Entry, Errno, FileKind, Fingerprint, InodeId, NewInode, Stat, Timestamp};

/// What an inode counts against the size limit, besides its contents.
pub(super) const INODE_BYTES: u64 = 256;
const DIRECTORY_SIZE: u64 = 4096;

/// What a directory entry counts against the size limit.
pub(super) fn entry_bytes(name: &str) -> u64 {
    64 + name.len() as u64
}

#[derive(Clone, Debug)]
pub(super) struct Inode {
    pub body: Body,
    /// How many entries lead here. A root counts one.
    pub names: u64,
    /// The directory that it was created in, unless it is a root.
    pub born_in: Option<InodeId>,
    weight: Digest,
    accessed: Timestamp,
    modified: Timestamp,
    changed: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) enum Body {
    File(Contents),
    Directory(Directory),
    Symlink(Arc<str>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Directory {
    pub entries: OrdMap<Arc<str>, InodeId>,
    /// None for a root, or once removed.
    pub parent: Option<InodeId>,
    subdirectories: u64,
}

impl Inode {
    pub fn kind(&self) -> FileKind {
        match self.body {
            Body::File(_) => FileKind::File,
            Body::Directory(_) => FileKind::Directory,
            Body::Symlink(_) => FileKind::Symlink,
        }
    }

    fn data_bytes(&self) -> u64 {
        match &self.body {
            Body::File(contents) => contents.len(),
            Body::Directory(_) => 0,
            Body::Symlink(target) => target.len() as u64,
        }
    }

    /// Its term in the tree's fingerprint.
    fn digest(&self) -> Digest {
        let holds = match &self.body {
            Body::File(contents) => contents.digest(),
            Body::Directory(_) => digest::directory(),
            Body::Symlink(target) => digest::symlink(target),
        };
        self.weight * holds
    }

    fn touch(&mut self, now: Timestamp) {
        (self.modified, self.changed) = (now, now);
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    inodes: OrdMap<InodeId, Arc<Inode>>,
    last_inode: u64,
    roots: u64,
    /// Wide enough that no number of sparse files overflows it.
    used_bytes: u128,
    digest: Digest,
}

impl Tree {
    pub fn used_bytes(&self) -> u64 {
        self.used_bytes.try_into().unwrap_or(u64::MAX)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint(self.digest.0)
    }

    pub fn next_inode(&self) -> InodeId {
        InodeId(self.last_inode + 1)
    }

    pub fn inode(&self, id: InodeId) -> Result<&Inode, Errno> {
        self.inodes.get(&id).map(Arc::as_ref).ok_or(Errno::BadDescriptor)
    }

    pub fn directory(&self, id: InodeId) -> Result<&Directory, Errno> {
        match &self.inode(id)?.body {
            Body::Directory(directory) => Ok(directory),
            _ => Err(Errno::NotDirectory),
        }
    }

    pub fn is_directory(&self, id: InodeId) -> bool {
        self.directory(id).is_ok()
    }

    pub fn contents(&self, id: InodeId) -> Result<&Contents, Errno> {
        match &self.inode(id)?.body {
            Body::File(contents) => Ok(contents),
            _ => Err(Errno::BadDescriptor),
        }
    }

    pub fn stat(&self, id: InodeId) -> Result<Stat, Errno> {
        let inode = self.inode(id)?;
        let (links, size) = match &inode.body {
            Body::Directory(directory) if inode.names > 0 => (2 + directory.subdirectories, DIRECTORY_SIZE),
            _ => (inode.names, inode.data_bytes()),
        };
        let Inode { accessed, modified, changed, .. } = *inode;
        Ok(Stat { inode: id, kind: inode.kind(), links, size, accessed, modified, changed })
    }

    pub fn add_root(&mut self, now: Timestamp) -> InodeId {
        let root = self.next_inode();
        let weight = digest::root_path(self.roots);
        self.roots += 1;
        self.allocate(root, &NewInode::Directory, None, now);
        self.edit(root, |inode| (inode.names, inode.weight) = (1, weight));
        root
    }

    /// Adds an inode that has no name yet.
    pub fn allocate(&mut self, id: InodeId, new: &NewInode, born_in: Option<InodeId>, now: Timestamp) {
        let body = match new {
            NewInode::File => Body::File(Contents::default()),
            NewInode::Directory => Body::Directory(Directory::default()),
            NewInode::Symlink(target) => Body::Symlink(Arc::clone(target)),
        };
        let (accessed, modified, changed) = (now, now, now);
        let inode = Inode { body, names: 0, born_in, weight: UNREACHABLE, accessed, modified, changed };
        self.used_bytes += u128::from(INODE_BYTES + inode.data_bytes());
        self.last_inode = id.0;
        self.inodes.insert(id, Arc::new(inode));
    }

    /// Applies an effect, and returns the inode that lost a name. That one stays until it is freed,
    /// as only the caller knows whether something still holds it.
    pub fn apply(&mut self, effect: &Effect) -> Option<InodeId> {
        let (id, now) = (effect.change.inode(), effect.time);
        match &effect.change {
            Change::Created { entry, new, .. } => {
                // A durable tree has the inode already: its data can land before its name.
                if id.0 > self.last_inode {
                    self.allocate(id, new, Some(entry.directory), now);
                }
                self.rebind(entry, id, Link::Add, now);
            }
            Change::Linked { entry, .. } => self.rebind(entry, id, Link::Add, now),
            Change::Removed { entry, .. } => self.rebind(entry, id, Link::Remove, now),
            Change::Renamed { from, to, replaced, .. } => {
                if let Some(replaced) = *replaced {
                    self.rebind(to, replaced, Link::Remove, now);
                }
                self.rebind(from, id, Link::Remove, now);
                self.rebind(to, id, Link::Add, now);
            }
            Change::Written { offset, data, .. } => self.edit_file(id, now, |file| file.write(*offset, data)),
            Change::Resized { new_len, .. } => self.edit_file(id, now, |file| file.set_len(*new_len)),
            Change::TimesSet { accessed, modified, .. } => {
                self.edit(id, |inode| {
                    inode.accessed = accessed.unwrap_or(inode.accessed);
                    inode.modified = modified.unwrap_or(inode.modified);
                    inode.changed = now;
                });
            }
            Change::Synced { .. } | Change::SyncFailed { .. } => {}
        }
        effect.change.unlinked()
    }

    /// Frees an inode that has no name, and all that only it leads to.
    pub fn free_if_unlinked(&mut self, id: InodeId) {
        let mut children = Vec::new();
        let mut next = Some(id);
        while let Some(id) = next {
            if self.inode(id).is_ok_and(|inode| inode.names == 0)
                && let Some(inode) = self.inodes.remove(&id)
            {
                self.used_bytes -= u128::from(INODE_BYTES + inode.data_bytes());
                if let Body::Directory(directory) = &inode.body {
                    for (name, &child) in &directory.entries {
                        self.used_bytes -= u128::from(entry_bytes(name));
                        self.edit(child, |child| child.names -= 1);
                        children.push(child);
                    }
                }
            }
            next = children.pop();
        }
    }

    /// Changes an inode, keeping the totals right. Does nothing if it has been freed, which is how a
    /// replay skips writes to files that were open but unlinked.
    fn edit<R>(&mut self, id: InodeId, change: impl FnOnce(&mut Inode) -> R) -> Option<R> {
        let inode = Arc::make_mut(self.inodes.get_mut(&id)?);
        self.digest -= inode.digest();
        self.used_bytes -= u128::from(inode.data_bytes());
        let result = change(inode);
        self.digest += inode.digest();
        self.used_bytes += u128::from(inode.data_bytes());
        Some(result)
    }

    fn edit_file(&mut self, id: InodeId, now: Timestamp, change: impl FnOnce(&mut Contents)) {
        self.edit(id, |inode| {
            inode.touch(now);
            if let Body::File(contents) = &mut inode.body {
                change(contents);
            }
        });
    }

    /// Adds or removes the entry that leads to `child`.
    fn rebind(&mut self, entry: &Entry, child: InodeId, link: Link, now: Timestamp) {
        let Ok(parent) = self.inode(entry.directory) else { return };
        let path = digest::path(parent.weight, &entry.name);
        let (old_path, new_path, step) = match link {
            Link::Add => (UNREACHABLE, path, 1),
            Link::Remove => (path, UNREACHABLE, -1),
        };
        let kind = self.edit(child, |inode| {
            inode.names = inode.names.strict_add_signed(step);
            inode.weight += new_path - old_path;
            inode.changed = now;
            if let Body::Directory(directory) = &mut inode.body {
                directory.parent = (link == Link::Add).then_some(entry.directory);
            }
            inode.kind()
        });
        let is_directory = kind == Some(FileKind::Directory);
        self.edit(entry.directory, |inode| {
            inode.touch(now);
            if let Body::Directory(parent) = &mut inode.body {
                match link {
                    Link::Add => parent.entries.insert(Arc::clone(&entry.name), child),
                    Link::Remove => parent.entries.remove(&*entry.name),
                };
                if is_directory {
                    parent.subdirectories = parent.subdirectories.strict_add_signed(step);
                }
            }
        });
        self.used_bytes =
            self.used_bytes.strict_add_signed(i128::from(step) * i128::from(entry_bytes(&entry.name)));
        if is_directory {
            self.reweigh_below(child, old_path, new_path);
        }
    }

    /// Carries a change of a directory's path down to everything in it.
    fn reweigh_below(&mut self, top: InodeId, old_path: Digest, new_path: Digest) {
        let mut moved = vec![(top, old_path, new_path)];
        while let Some((id, old_parent, new_parent)) = moved.pop() {
            let Ok(directory) = self.directory(id) else { continue };
            for (name, &child) in &directory.entries.clone() {
                let (old, new) = (digest::path(old_parent, name), digest::path(new_parent, name));
                self.edit(child, |inode| inode.weight += new - old);
                moved.push((child, old, new));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Add,
    Remove,
}
