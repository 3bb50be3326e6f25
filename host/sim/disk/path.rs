//! Path resolution.
//!
//! `wasmtime-wasi` resolves in two ways, and their errors differ. Opening hands the whole path to
//! `openat2` with `RESOLVE_BENEATH`. Calls that change a name open its parent that way, and then pass
//! the last component to a plain `*at` call.

use std::sync::Arc;

use super::tree::{Body, Tree};
use super::{Entry, Errno, InodeId};

const MAX_NAME_BYTES: usize = 255;
const MAX_PATH_BYTES: usize = 4095;
const MAX_SYMLINKS_FOLLOWED: u32 = 40;

/// What to do about the last component of a path.
#[derive(Clone, Copy)]
pub(super) struct Intent {
    pub follow: bool,
    pub create: bool,
}

/// Where a path leads.
pub(super) enum Resolved<'a> {
    Existing(InodeId),
    /// All but the last component exists.
    Missing(Leaf<'a>),
}

/// A last component and its directory. The name is `.` when the path ends in a directory itself.
#[derive(Clone, Copy)]
pub(super) struct Leaf<'a> {
    pub directory: InodeId,
    pub name: &'a str,
}

impl Leaf<'_> {
    pub fn is_dot(self) -> bool {
        self.name == "."
    }

    pub fn to_entry(self) -> Entry {
        Entry { directory: self.directory, name: self.name.into() }
    }
}

/// The checks that any string meets on its way into the kernel.
pub(super) fn check(path: &str) -> Result<(), Errno> {
    check_no_nul(path)?;
    check_length(path)
}

pub(super) fn check_no_nul(path: &str) -> Result<(), Errno> {
    if path.bytes().any(|byte| byte == 0) { Err(Errno::Invalid) } else { Ok(()) }
}

pub(super) fn check_length(path: &str) -> Result<(), Errno> {
    match path.len() {
        0 => Err(Errno::NoEntry),
        1..=MAX_PATH_BYTES => Ok(()),
        _ => Err(Errno::NameTooLong),
    }
}

/// Refuses an absolute path or symlink target.
pub(super) fn check_relative(path: &str) -> Result<(), Errno> {
    if path.starts_with('/') { Err(Errno::NotPermitted) } else { Ok(()) }
}

/// Drops trailing slashes, unless they are all there is.
pub(super) fn trim_slashes(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" => path,
        trimmed => trimmed,
    }
}

/// Drops trailing components that go nowhere, so that they do not count towards the path's length.
fn trim_dots_and_slashes(mut path: &str) -> &str {
    while let Some(shorter) =
        path.strip_suffix('/').or(path.strip_suffix("/.")).filter(|rest| !rest.is_empty())
    {
        path = shorter;
    }
    path
}

/// The name in a path such as `a`, `a/` or `a/.`, which has no other component of substance.
pub(super) fn sole_name(path: &str) -> Option<&str> {
    let mut components = path.split('/');
    let name = components.next().filter(|name| !matches!(*name, "" | "." | ".."))?;
    components.all(|rest| matches!(rest, "" | ".")).then_some(name)
}

impl Tree {
    /// Resolves a whole path without leaving `base`.
    pub(super) fn resolve<'a>(
        &'a self,
        base: InodeId,
        path: &'a str,
        intent: Intent,
    ) -> Result<Resolved<'a>, Errno> {
        self.directory(base)?;
        check(path)?;
        check_relative(path)?;
        let (mut current, mut rest) = (base, path);
        // What is left of each path whose symlink is being followed.
        let mut suspended = Vec::new();
        let mut symlinks_followed = 0;
        let mut needs_directory = false;
        loop {
            let (name, after) =
                rest.split_at(rest.bytes().position(|byte| byte == b'/').unwrap_or(rest.len()));
            rest = after.trim_start_matches('/');
            let is_last = rest.is_empty() && suspended.is_empty();
            needs_directory |= is_last && !after.is_empty();
            match name {
                "." => {}
                ".." if current == base => return Err(Errno::NotPermitted),
                ".." => current = self.directory(current)?.parent.ok_or(Errno::NoEntry)?,
                _ if is_last && needs_directory && intent.create => return Err(Errno::IsDirectory),
                _ => {
                    let leaf = Leaf { directory: current, name };
                    let Some((_, child)) = self.child(leaf)? else {
                        return if is_last { Ok(Resolved::Missing(leaf)) } else { Err(Errno::NoEntry) };
                    };
                    let must_enter = !is_last || needs_directory;
                    match &self.inode(child)?.body {
                        Body::Symlink(target) if must_enter || intent.follow => {
                            symlinks_followed += 1;
                            if symlinks_followed > MAX_SYMLINKS_FOLLOWED {
                                return Err(Errno::Loop);
                            }
                            check_length(target)?;
                            check_relative(target)?;
                            suspended.extend((!rest.is_empty()).then_some(rest));
                            rest = target;
                        }
                        Body::File(_) if must_enter => return Err(Errno::NotDirectory),
                        _ => current = child,
                    }
                }
            }
            if rest.is_empty() {
                let Some(outer) = suspended.pop() else { return Ok(Resolved::Existing(current)) };
                rest = outer;
            }
        }
    }

    /// Resolves a whole path that must exist.
    pub(super) fn find(&self, base: InodeId, path: &str, follow: bool) -> Result<InodeId, Errno> {
        match self.resolve(base, path, Intent { follow, create: false })? {
            Resolved::Existing(inode) => Ok(inode),
            Resolved::Missing(_) => Err(Errno::NoEntry),
        }
    }

    /// Resolves all but the last component.
    pub(super) fn leaf<'a>(&self, base: InodeId, path: &'a str) -> Result<Leaf<'a>, Errno> {
        let (parent, name) =
            path.split_at(path.bytes().rposition(|byte| byte == b'/').map_or(0, |at| at + 1));
        let (parent, name) = match (parent, name) {
            ("", name) if !matches!(name, "" | "..") => {
                self.directory(base)?;
                return Ok(Leaf { directory: base, name });
            }
            (_, "" | "." | "..") => (path, "."),
            _ => (trim_dots_and_slashes(parent), name),
        };
        let directory = self.find(base, parent, true)?;
        self.directory(directory)?;
        Ok(Leaf { directory, name })
    }

    /// The inode at a leaf, which may be `.`, without following a symlink.
    pub(super) fn at(&self, leaf: Leaf) -> Result<InodeId, Errno> {
        check(leaf.name)?;
        if leaf.is_dot() {
            return Ok(leaf.directory);
        }
        self.child(leaf)?.map(|(_, inode)| inode).ok_or(Errno::NoEntry)
    }

    /// The entry at a leaf other than `.`, and what it leads to. It shares the directory's copy of the name.
    pub(super) fn entry(&self, leaf: Leaf) -> Result<Option<(Entry, InodeId)>, Errno> {
        let found = self.child(leaf)?;
        Ok(found.map(|(name, inode)| (Entry { directory: leaf.directory, name: Arc::clone(name) }, inode)))
    }

    /// The entry to make at a leaf, which must be free.
    pub(super) fn vacancy(&self, leaf: Leaf) -> Result<Entry, Errno> {
        check(leaf.name)?;
        if leaf.is_dot() || self.child(leaf)?.is_some() { Err(Errno::Exists) } else { Ok(leaf.to_entry()) }
    }

    fn child(&self, leaf: Leaf) -> Result<Option<(&Arc<str>, InodeId)>, Errno> {
        let inode = self.inode(leaf.directory)?;
        match &inode.body {
            // A removed directory also refuses new names, which this one answer covers.
            Body::Directory(_) if inode.names == 0 => Err(Errno::NoEntry),
            Body::Directory(_) if leaf.name.len() > MAX_NAME_BYTES => Err(Errno::NameTooLong),
            Body::Directory(directory) => {
                Ok(directory.entries.get_key_value(leaf.name).map(|(name, &child)| (name, child)))
            }
            _ => Err(Errno::NotDirectory),
        }
    }
}
