//! How an act treated each of its files: made, replaced whole, appended to or updated in place.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use super::ran::Ran;
use crate::guest::ledger::join;
use crate::lifecycle::GuestId;
use crate::record::{Cause, Kind};
use crate::sim::disk::{Fingerprint, InodeId};
use crate::sim::trace::{FileAction, FileUse};

/// Renames can go in a circle, and no log keeps more old copies than this.
const MAX_ROTATIONS: usize = 100;

/// By the guests' own paths.
#[derive(Debug, Default)]
pub(super) struct Biographies(BTreeMap<Arc<str>, Biography>);

/// What happened at one path. Times are positions among the act's steps.
#[derive(Debug, Default)]
pub(super) struct Biography {
    /// The guest whose path it is.
    pub(super) guest: GuestId,
    /// The last guest to put something there that was not there before.
    pub(super) maker: Option<GuestId>,
    pub(super) changed: bool,
    /// The guest looked for what it held before changing it.
    pub(super) read_first: bool,
    /// Where it came from, when it was last renamed into place.
    pub(super) renamed_from: Option<Arc<str>>,
    /// That was a rename of its folder.
    pub(super) came_with_folder: bool,
    pub(super) appended: bool,
    /// It was written other than from start to end in one go.
    pub(super) updated_in_place: bool,
    /// The contents that it had each time the guest had finished writing it.
    pub(super) versions: BTreeSet<Fingerprint>,
    /// The version that it holds now, if it holds one.
    current: Option<Fingerprint>,
    pub(super) first_completed: Option<usize>,
    /// When the guest began to write over a version that it had completed.
    pub(super) first_rewritten: Option<usize>,
    pub(super) write_failed: bool,
    pub(super) sync_failed: bool,
    /// An injected error struck the guest's attempt to remove it, to rename it away, or to look at it first.
    pub(super) removal_failed: bool,
}

impl Biography {
    pub(super) fn is_only_replaced_whole(&self) -> bool {
        !self.appended && !self.updated_in_place
    }

    fn complete(&mut self, contents: Option<Fingerprint>, step: usize) {
        self.versions.extend(contents);
        self.current = contents;
        self.first_completed.get_or_insert(step);
    }

    fn change(&mut self) {
        (self.changed, self.current) = (true, None);
    }

    fn begin_again(&mut self, step: usize) {
        self.change();
        if self.first_completed.is_some() {
            self.first_rewritten.get_or_insert(step);
        }
    }
}

/// A file from its opening for writing to its closing.
#[derive(Debug)]
struct Writing {
    path: Arc<str>,
    is_open: bool,
    began_empty: bool,
    is_dirty: bool,
    synced: bool,
    /// Its last write failed, so what it holds is not what the guest meant.
    is_short: bool,
    /// It was renamed while it was open. That is a version unless more is written.
    renamed_as: Option<(Option<Fingerprint>, usize)>,
}

impl Biographies {
    pub(super) fn of(ran: &Ran) -> Self {
        let (mut this, mut writings) = (Self::default(), BTreeMap::new());
        // What is still open when a guest exits is finished. What is open when it dies is not.
        let exited = ran.endings().all(|(_, ending)| matches!(ending.cause, Cause::Exit { .. }));
        for used in &ran.trace.files {
            let step = &ran.trace.steps[used.step];
            this.follow(used, step.guest, step.call.is_some() || exited, &mut writings);
        }
        for event in &ran.events {
            if let Kind::IoFailed { operation, path, .. } = &event.kind {
                let file = this.0.entry(path.clone()).or_default();
                file.sync_failed |= operation == "sync";
                file.removal_failed |= matches!(&**operation, "remove" | "rename" | "list" | "open" | "read");
            }
        }
        this
    }

    pub(super) fn get(&self, path: &str) -> Option<&Biography> {
        self.0.get(path)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &Biography)> {
        self.0.iter()
    }

    /// Everything in a folder, however deep.
    pub(super) fn under(&self, folder: &str) -> impl Iterator<Item = (&Arc<str>, &Biography)> {
        let prefix = format!("{}/", folder.trim_end_matches('/'));
        let from = self.0.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        from.take_while(move |(path, _)| path.starts_with(&prefix))
    }

    /// The appended file that `path` was renamed from, by however many steps.
    pub(super) fn appended_source(&self, path: &str) -> Option<&Arc<str>> {
        let source_of = |path: &str| self.get(path)?.renamed_from.as_ref();
        let mut sources = std::iter::successors(source_of(path), |path| source_of(path)).take(MAX_ROTATIONS);
        sources.find(|source| self.get(source).is_some_and(|file| file.appended))
    }

    /// What the guest has written in a folder is renamed along with it.
    fn move_folder(&mut self, from: &str, to: &str, guest: GuestId, step: usize) {
        let written = self.under(from).filter(|(_, file)| file.current.is_some() || file.write_failed);
        for old in Vec::from_iter(written.map(|(path, _)| path.clone())) {
            let new = join(to, &old[from.trim_end_matches('/').len() + 1..]);
            let contents = self.at(&old, guest).current.take();
            let file = self.at(&new, guest);
            file.begin_again(step);
            (file.maker, file.renamed_from, file.came_with_folder) = (Some(guest), Some(old), true);
            match contents {
                Some(_) => file.complete(contents, step),
                None => file.write_failed = true,
            }
        }
    }

    fn at(&mut self, path: &Arc<str>, guest: GuestId) -> &mut Biography {
        self.0.entry(path.clone()).or_insert_with(|| Biography { guest, ..Biography::default() })
    }

    fn follow(
        &mut self,
        used: &FileUse,
        guest: GuestId,
        on_purpose: bool,
        writings: &mut BTreeMap<InodeId, Writing>,
    ) {
        let FileUse { step, path, action } = used;
        match action {
            FileAction::Sought => {
                let file = self.at(path, guest);
                file.read_first |= !file.changed;
            }
            FileAction::Made => {
                let file = self.at(path, guest);
                (file.maker, file.changed) = (Some(guest), true);
            }
            FileAction::Removed => self.at(path, guest).change(),
            FileAction::OpenedToWrite { inode, created, size } => {
                let (file, began_empty) = (self.at(path, guest), *size == 0);
                file.maker = created.then_some(guest).or(file.maker);
                if began_empty {
                    file.begin_again(*step);
                }
                let (path, is_dirty) = (path.clone(), began_empty);
                writings.insert(
                    *inode,
                    Writing {
                        path,
                        is_open: true,
                        began_empty,
                        is_dirty,
                        synced: false,
                        is_short: false,
                        renamed_as: None,
                    },
                );
            }
            FileAction::Renamed { to, inode, contents } => {
                self.at(path, guest).change();
                if contents.is_none() {
                    self.move_folder(path, to, guest, *step);
                }
                let file = self.at(to, guest);
                file.begin_again(*step);
                (file.maker, file.renamed_from) = (Some(guest), Some(path.clone()));
                match writings.get_mut(inode) {
                    Some(writing) if writing.is_open => {
                        (writing.path, writing.renamed_as) = (to.clone(), Some((*contents, *step)))
                    }
                    Some(writing) if writing.is_short => file.write_failed = true,
                    _ => file.complete(*contents, *step),
                }
            }
            FileAction::Wrote { inode, .. }
            | FileAction::WriteFailed { inode }
            | FileAction::Resized { inode, .. }
            | FileAction::Synced { inode }
            | FileAction::Closed { inode, .. } => {
                if let Some(writing) = writings.get_mut(inode) {
                    writing.follow(self.at(&writing.path.clone(), guest), used, on_purpose);
                }
            }
        }
    }
}

impl Writing {
    fn follow(&mut self, file: &mut Biography, used: &FileUse, on_purpose: bool) {
        match used.action {
            FileAction::Wrote { offset, old_size, .. } => {
                let at_end = offset.is_none_or(|offset| offset == old_size);
                // Writing on after a sync is how a log grows, wherever the offset comes from.
                file.appended |= at_end && (offset.is_none() || !self.began_empty || self.synced);
                file.updated_in_place |= !at_end;
                file.change();
                (self.is_dirty, self.is_short, self.renamed_as) = (true, false, None);
            }
            FileAction::WriteFailed { .. } => (file.write_failed, self.is_short) = (true, true),
            FileAction::Resized { size: 0, .. } => {
                file.begin_again(used.step);
                (self.began_empty, self.is_dirty, self.synced) = (true, true, false);
            }
            FileAction::Resized { .. } => {
                file.change();
                file.updated_in_place = true;
            }
            FileAction::Synced { .. } => self.synced = self.is_dirty,
            FileAction::Closed { contents, .. } => {
                self.is_open = false;
                match self.renamed_as.take() {
                    _ if self.is_short => file.write_failed = true,
                    Some((contents, step)) => file.complete(contents, step),
                    None if self.is_dirty && on_purpose => file.complete(contents, used.step),
                    None => {}
                }
            }
            _ => {}
        }
    }
}
