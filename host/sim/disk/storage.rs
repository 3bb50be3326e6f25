//! What is durable, what is still on its way, and the order in which it must land.

use std::iter;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::contents::count_before;
use super::tree::Tree;
use super::{Change, DiskModel, Effect, Entry, InodeId, Settings};

/// Numbers unsynced effects in the order that they were made.
pub(super) type Serial = u64;

/// An effect that has not landed. A write never grows its file here: that is a resize of its own.
#[derive(Debug)]
pub(super) struct Pending {
    pub effect: Effect,
    /// The directory operations that must land first, if they have not already.
    pub after: Vec<Serial>,
}

impl Pending {
    fn footprint(&self) -> u64 {
        const INDEX_BYTES: u64 = 128;
        self.effect.footprint() + INDEX_BYTES + 8 * self.after.len() as u64
    }

    /// The inodes whose sync lands this.
    fn owners(&self) -> impl Iterator<Item = InodeId> {
        let change = &self.effect.change;
        let itself = (!change.is_directory_operation()).then(|| change.inode());
        change.entries().map(|entry| entry.directory).chain(itself)
    }
}

/// Pending effects, grouped by inode.
#[derive(Clone, Debug, Default)]
struct Index(OrdSet<(InodeId, Serial)>);

impl Index {
    fn of(&self, inode: InodeId) -> impl Iterator<Item = Serial> {
        self.0.range((inode, 0)..=(inode, Serial::MAX)).map(|&(_, serial)| serial)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Storage {
    /// It also holds the inodes that wait for a name to land.
    durable: Tree,
    pending: OrdMap<Serial, Arc<Pending>>,
    pending_bytes: u64,
    next_serial: Serial,
    by_owner: Index,
    /// The effects that give an inode a name.
    namings: Index,
    last_on_entry: OrdMap<Entry, Serial>,
    last_directory_move: Option<Serial>,
}

impl Storage {
    pub fn new(durable: Tree) -> Self {
        Self { durable, ..Self::default() }
    }

    pub fn durable(&self) -> &Tree {
        &self.durable
    }

    /// Oldest first.
    pub fn pending(&self) -> impl Iterator<Item = (Serial, &Pending)> {
        self.pending.iter().map(|(&serial, pending)| (serial, &**pending))
    }

    pub fn record(&mut self, effect: &Effect, settings: &Settings) {
        let (inode, time) = (effect.change.inode(), effect.time);
        if let Change::Created { entry, new, .. } = &effect.change {
            self.durable.allocate(inode, new, Some(entry.directory), time);
        }
        if self.durable.inode(inode).is_err() {
            // It is open, but no crash can bring back a name for it.
            return;
        }
        match effect.change {
            Change::Synced { .. } => self.sync(inode, settings.model),
            Change::SyncFailed { .. } => {
                self.discard(inode, |change| matches!(change, Change::Written { .. }))
            }
            Change::Written { offset, ref data, old_len, .. } => {
                let new_len = offset + data.len() as u64;
                if new_len > old_len {
                    self.push(Effect { time, change: Change::Resized { inode, old_len, new_len } });
                }
                self.push(effect.clone());
            }
            _ => self.push(effect.clone()),
        }
        self.write_back(settings);
    }

    fn sync(&mut self, inode: InodeId, model: DiskModel) {
        let mut serials: Vec<_> = self.by_owner.of(inode).collect();
        if model == DiskModel::Linux {
            serials.extend(self.creations(inode));
        }
        self.land(serials);
    }

    /// Bounds memory as a kernel does, by landing the oldest effects unasked. The durable tree counts
    /// too, as it keeps every file whose removal is pending.
    fn write_back(&mut self, settings: &Settings) {
        while (self.pending_bytes > settings.history_limit
            || self.durable.used_bytes() / 2 > settings.size_limit)
            && let Some(&(oldest, _)) = self.pending.get_min()
        {
            self.land(vec![oldest]);
        }
    }

    /// The pending creations of an inode and of the directories that it was created under.
    fn creations(&self, inode: InodeId) -> impl Iterator<Item = Serial> {
        iter::successors(Some(inode), |&id| self.durable.inode(id).ok()?.born_in)
            .filter_map(|id| self.namings.of(id).next())
            .filter(|serial| matches!(self.pending[serial].effect.change, Change::Created { .. }))
    }

    fn push(&mut self, effect: Effect) {
        let serial = self.next_serial;
        self.next_serial += 1;
        let pending = Pending { after: self.order(serial, &effect.change), effect };
        for owner in pending.owners() {
            self.by_owner.0.insert((owner, serial));
        }
        if pending.effect.change.new_entry().is_some() {
            self.namings.0.insert((pending.effect.change.inode(), serial));
        }
        self.pending_bytes += pending.footprint();
        self.pending.insert(serial, Arc::new(pending));
    }

    /// Puts a change in line, and returns what it must land after. Beyond the order for one name,
    /// these are the rules without which a rename could lose what it moves.
    fn order(&mut self, serial: Serial, change: &Change) -> Vec<Serial> {
        let mut after: Vec<_> =
            change.entries().filter_map(|entry| self.last_on_entry.insert(entry.clone(), serial)).collect();
        // A directory is emptied before it goes.
        if let Some(removed) = change.unlinked().filter(|&inode| self.durable.is_directory(inode)) {
            let inside = self.by_owner.of(removed);
            after.extend(inside.filter(|serial| self.pending[serial].effect.change.is_directory_operation()));
        }
        if let Change::Renamed { inode, from, to, .. } = change
            && from.directory != to.directory
        {
            // The destination exists before something moves there.
            after.extend(self.creations(to.directory));
            // Out of order, two moves could put directories inside each other.
            if self.durable.is_directory(*inode) {
                after.extend(self.last_directory_move.replace(serial));
            }
        }
        after
    }

    /// Lands effects, with all that they must land after.
    fn land(&mut self, mut serials: Vec<Serial>) {
        let mut landing = Vec::new();
        while let Some(serial) = serials.pop() {
            if let Some(pending) = self.take(serial) {
                serials.extend(&pending.after);
                landing.push((serial, pending));
            }
        }
        landing.sort_unstable_by_key(|&(serial, _)| serial);
        let unlinked: Vec<_> =
            landing.iter().filter_map(|(_, pending)| land_on(&mut self.durable, &pending.effect)).collect();
        for inode in unlinked {
            let is_nameless = self.durable.inode(inode).is_ok_and(|inode| inode.names == 0);
            if is_nameless && self.namings.of(inode).next().is_none() {
                self.durable.free_if_unlinked(inode);
                self.discard(inode, |_| true);
            }
        }
    }

    fn discard(&mut self, owner: InodeId, is_lost: impl Fn(&Change) -> bool) {
        let lost = self.by_owner.of(owner).filter(|serial| is_lost(&self.pending[serial].effect.change));
        for serial in lost.collect::<Vec<_>>() {
            self.take(serial);
        }
    }

    fn take(&mut self, serial: Serial) -> Option<Arc<Pending>> {
        let pending = self.pending.remove(&serial)?;
        self.pending_bytes -= pending.footprint();
        for owner in pending.owners() {
            self.by_owner.0.remove(&(owner, serial));
        }
        for entry in pending.effect.change.entries() {
            self.namings.0.remove(&(pending.effect.change.inode(), serial));
            if self.last_on_entry.get(entry) == Some(&serial) {
                self.last_on_entry.remove(entry);
            }
        }
        Some(pending)
    }
}

/// Like [`Tree::apply`], for a pending effect: data is lost beyond the length that has landed.
pub(super) fn land_on(durable: &mut Tree, effect: &Effect) -> Option<InodeId> {
    let Change::Written { inode, offset, ref data, old_len } = effect.change else {
        return durable.apply(effect);
    };
    let data = match count_before(durable.contents(inode).ok()?.len(), offset, data.len()) {
        0 => return None,
        count if count < data.len() => data[..count].into(),
        _ => Arc::clone(data),
    };
    durable.apply(&Effect { time: effect.time, change: Change::Written { inode, offset, data, old_len } })
}
