//! What a life holds open and what it is waiting for.
//!
//! Wasmtime's tables keep no paths, origins or sources of pollables, so each binding reports them here.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::descriptors::Held;
use super::polling::Probes;
use super::symbols::{Stack, Symbols};
use crate::lifecycle::Remains;
use crate::record::{Frame, Handle, Snapshot, Thing, Wait};

/// How many handles, and how many lost tasks, one event lists.
const MAX_LISTED: usize = 1000;

/// What a binding calls a handle: a resource's index, or a preview 1 descriptor.
pub(crate) type Key = u32;

/// Counts up, so that order of serials is order of age.
type Serial = u64;

#[derive(Debug, Default)]
pub(crate) struct Ledger {
    entries: BTreeMap<Serial, Entry>,
    /// Several keys can lead to one entry: a socket, its streams, and their pollables.
    keys: Vec<Option<Serial>>,
    latest: Serial,
    wait: Option<Waiting>,
    /// Where the guest last was when anyone asked.
    pub(super) stack: Stack,
    pub(super) probes: Probes,
    /// What the host holds in memory for some of the keys, and the sum of that.
    buffers: BTreeMap<Key, usize>,
    pub(super) buffered: usize,
    lost: Vec<String>,
    lost_count: u64,
}

#[derive(Debug)]
struct Entry {
    thing: Thing,
    opened: Duration,
    origin: Origin,
    keys: u32,
    descriptor: Option<Held>,
}

#[derive(Debug)]
pub(super) enum Origin {
    /// The host made it, so it is never listed as held.
    Host,
    Stack(Stack),
    /// The guest said where.
    Given(Frame),
}

#[derive(Debug)]
struct Waiting {
    since: Duration,
    on: Blockers,
}

/// What a blocking call waits for.
#[derive(Debug)]
pub(crate) enum Blockers {
    One(Key),
    /// Any of these handles, or of these timers that last only as long as the call.
    Any {
        keys: Vec<Key>,
        timers: Vec<Duration>,
    },
    /// An operation on a path, with no handle yet.
    Path(Arc<str>),
}

impl Blockers {
    fn keys(&self) -> &[Key] {
        match self {
            Self::One(key) => std::slice::from_ref(key),
            Self::Any { keys, .. } => keys,
            Self::Path(_) => &[],
        }
    }

    fn timers(&self) -> &[Duration] {
        match self {
            Self::Any { timers, .. } => timers,
            Self::One(_) | Self::Path(_) => &[],
        }
    }
}

impl Ledger {
    pub(super) fn open(&mut self, key: Key, thing: Thing, origin: Origin, now: Duration) -> Serial {
        self.latest += 1;
        self.entries.insert(self.latest, Entry { thing, opened: now, origin, keys: 0, descriptor: None });
        self.point(key, self.latest);
        self.latest
    }

    /// Says where the latest handle was made.
    pub(super) fn set_latest_origin(&mut self, stack: Stack) {
        if let Some(entry) = self.entries.get_mut(&self.latest) {
            entry.origin = Origin::Stack(stack);
        }
    }

    /// The latest handle takes one of the host's descriptors.
    pub(super) fn set_latest_descriptor(&mut self, descriptor: Held) {
        if let Some(entry) = self.entries.get_mut(&self.latest) {
            entry.descriptor = Some(descriptor);
        }
    }

    /// The host holds `bytes` for `key`, until that is closed.
    pub(super) fn buffer(&mut self, key: Key, bytes: usize) {
        self.buffered += bytes;
        self.buffered -= self.buffers.insert(key, bytes).unwrap_or_default();
    }

    /// Makes `key` another way to reach what `source` is.
    pub(crate) fn derive(&mut self, key: Key, source: Key) {
        if let Some(serial) = self.serial(source).filter(|_| key != source) {
            self.point(key, serial);
        }
    }

    pub(crate) fn derive_all(&mut self, keys: [Key; 2], source: Key) {
        keys.into_iter().for_each(|key| self.derive(key, source));
    }

    fn point(&mut self, key: Key, serial: Serial) {
        if let Some(entry) = self.entries.get_mut(&serial) {
            entry.keys += 1;
        }
        self.close(key);
        // Keys are dense, since tables and descriptors reuse their free slots.
        if self.keys.len() <= key as usize {
            self.keys.resize(key as usize + 1, None);
        }
        self.keys[key as usize] = Some(serial);
    }

    pub(crate) fn close(&mut self, key: Key) {
        if self.buffered > 0 {
            self.buffered -= self.buffers.remove(&key).unwrap_or_default();
        }
        let Some(serial) = self.keys.get_mut(key as usize).and_then(Option::take) else { return };
        if let std::collections::btree_map::Entry::Occupied(mut entry) = self.entries.entry(serial) {
            entry.get_mut().keys -= 1;
            if entry.get().keys == 0 {
                entry.remove();
            }
        }
    }

    fn serial(&self, key: Key) -> Option<Serial> {
        *self.keys.get(key as usize)?
    }

    pub(crate) fn thing(&self, key: Key) -> Option<&Thing> {
        self.entries.get(&self.serial(key)?).map(|entry| &entry.thing)
    }

    /// Changes what a handle is, as when a socket starts to listen.
    pub(crate) fn update(&mut self, key: Key, thing: Thing) {
        if let Some(entry) = self.serial(key).and_then(|serial| self.entries.get_mut(&serial)) {
            entry.thing = thing;
        }
    }

    /// The guest's path for `relative` under the folder `base`.
    pub(crate) fn path(&self, base: Key, relative: &str) -> Arc<str> {
        match self.thing(base) {
            Some(Thing::File { path }) => join(path, relative),
            _ => join(".", relative),
        }
    }

    /// Whether this is a wait for the world, as opposed to a moment's file or terminal I/O.
    fn is_idle_wait(&self, on: &Blockers) -> bool {
        let is_io =
            |key: &Key| matches!(self.thing(*key), Some(Thing::File { .. } | Thing::Stdout | Thing::Stderr));
        !on.timers().is_empty() || !on.keys().iter().all(is_io)
    }

    /// Returns whether it is an idle wait.
    pub(super) fn begin_wait(&mut self, on: Blockers, now: Duration) -> bool {
        let is_idle = self.is_idle_wait(&on);
        if is_idle {
            self.probes.next_round();
        }
        self.wait = Some(Waiting { since: now, on });
        is_idle
    }

    pub(super) fn end_wait(&mut self) {
        self.wait = None;
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.wait.is_some()
    }

    pub(super) fn lose_task(&mut self, label: &str) {
        self.lost_count += 1;
        if self.lost.len() < MAX_LISTED {
            self.lost.push(label.into());
        }
    }

    /// All that the life leaves. Its unfinished tasks are now lost.
    pub(super) fn remains(&mut self, snapshot: Snapshot) -> Remains {
        for entry in std::mem::take(&mut self.entries).into_values() {
            if let Thing::Task { label } = entry.thing {
                self.lose_task(&label);
            }
        }
        Remains { cause: None, lost: std::mem::take(&mut self.lost), lost_count: self.lost_count, snapshot }
    }

    pub(super) fn snapshot(&self, now: Duration, symbols: &Symbols) -> Snapshot {
        let backtrace = symbols.backtrace(&self.stack);

        let keys = self.wait.iter().flat_map(|wait| wait.on.keys());
        let mut blocking: Vec<_> = keys.filter_map(|key| self.serial(*key)).collect();
        blocking.sort_unstable();
        blocking.dedup();
        let is_blocking = |serial: &Serial| blocking.binary_search(serial).is_ok();

        let (hosts, mut guests): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|(_, entry)| matches!(entry.origin, Origin::Host));
        // An event loop's own timer serves all its tasks, even those that hold nothing up.
        let mut is_plumbing = HashMap::new();
        guests.retain(|(_, entry)| match (&entry.thing, &entry.origin) {
            (Thing::Timer { .. }, Origin::Stack(stack)) => {
                !*is_plumbing.entry(stack).or_insert_with(|| symbols.is_event_loops_own(stack))
            }
            _ => true,
        });
        // An executor waits on behalf of its activities, so they say the most about why.
        guests.sort_by_key(|(serial, entry)| {
            (!matches!(entry.thing, Thing::Activity { .. }), !is_blocking(serial))
        });

        let passing_timers =
            self.wait.iter().flat_map(|wait| wait.on.timers().iter().map(|due| (wait.since, *due)));
        let count = passing_timers.clone().count() + guests.len();
        let passing_timers = passing_timers.map(|(since, due)| Handle {
            thing: Thing::Timer { due },
            blocking: true,
            age: now.saturating_sub(since),
            origin: Frame::authors(&backtrace).cloned(),
        });
        let held = guests.into_iter().map(|(serial, entry)| Handle {
            thing: entry.thing.clone(),
            blocking: is_blocking(serial)
                || self.wait.is_some() && matches!(entry.thing, Thing::Activity { .. }),
            age: now.saturating_sub(entry.opened),
            origin: match &entry.origin {
                Origin::Host => None,
                Origin::Stack(stack) => Frame::authors(&symbols.backtrace(stack)).cloned(),
                Origin::Given(frame) => Some(frame.clone()),
            },
        });
        let open: Vec<_> = passing_timers.chain(held).take(MAX_LISTED).collect();

        let wait = self.wait.as_ref().map(|Waiting { since, on }| {
            let hosts =
                hosts.iter().filter(|(serial, _)| is_blocking(serial)).map(|(_, entry)| entry.thing.clone());
            let mut on: Vec<_> = match on {
                Blockers::Path(path) => vec![Thing::File { path: path.clone() }],
                Blockers::One(_) | Blockers::Any { .. } => hosts.take(MAX_LISTED).collect(),
            };
            on.dedup();
            Wait { duration: now.saturating_sub(*since), on }
        });
        Snapshot { backtrace, wait, open_omitted: count - open.len(), open, ..Snapshot::default() }
    }
}

/// A path for reports, cut to a length that is safe to keep.
pub(crate) fn join(base: &str, relative: &str) -> Arc<str> {
    /// As `PATH_MAX`. A longer path cannot be opened, but can be reached a folder at a time.
    const MAX_BYTES: usize = 4096;
    match [base, relative].map(|part| &part[..part.floor_char_boundary(MAX_BYTES)]) {
        [base, "" | "."] => base.into(),
        [".", relative] => relative.into(),
        [base, relative] => [base.trim_end_matches('/'), "/", relative].concat().into(),
    }
}
