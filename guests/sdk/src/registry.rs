//! Ordered collections of tasks, hooks, handlers and wakers, and the handles that remove from them.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::VecDeque;
use std::fmt::{self, Debug, Formatter};
use std::iter::from_fn;
use std::thread::LocalKey;

use crate::cleanup;

/// Counts up, so that order of keys is order of age.
pub(crate) type Key = u64;

pub(crate) fn fresh_key() -> Key {
    thread_local!(static LATEST: Cell<Key> = const { Cell::new(0) });
    LATEST.set(LATEST.get() + 1);
    LATEST.get()
}

/// Entries, oldest first.
///
/// Entries are handed out rather than dropped or called in place, since the author's code may use the
/// registry again. A `BTreeMap` would do, but adds kilobytes to the guest for each type of entry.
pub(crate) struct Registry<T> {
    /// Sorted by key. A removal leaves a gap, so that it does not have to move the rest.
    slots: RefCell<VecDeque<(Key, Option<T>)>>,
    removals: Cell<usize>,
}

impl<T> Registry<T> {
    pub(crate) const fn new() -> Self {
        Self { slots: RefCell::new(VecDeque::new()), removals: Cell::new(0) }
    }

    pub(crate) fn add(&self, entry: T) -> Key {
        let key = fresh_key();
        self.slots.borrow_mut().push_back((key, Some(entry)));
        key
    }

    /// Changes an entry, if it is still here.
    pub(crate) fn update<R>(&self, key: Key, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.slot(key)?.as_mut().map(change)
    }

    pub(crate) fn remove(&self, key: Key) -> Option<T> {
        let entry = self.slot(key)?.take()?;
        let mut slots = self.slots.borrow_mut();
        self.removals.update(|removals| removals + 1);
        if self.removals.get() > slots.len() / 2 {
            self.removals.set(0);
            slots.retain(|(_, entry)| entry.is_some());
        }
        Some(entry)
    }

    fn slot(&self, key: Key) -> Option<RefMut<'_, Option<T>>> {
        let slots = self.slots.borrow_mut();
        let index = slots.binary_search_by_key(&key, |(key, _)| *key).ok()?;
        Some(RefMut::map(slots, |slots| &mut slots[index].1))
    }

    pub(crate) fn pop_oldest(&self) -> Option<T> {
        let mut slots = self.slots.borrow_mut();
        from_fn(|| slots.pop_front()).find_map(|(_, entry)| entry)
    }

    pub(crate) fn pop_newest(&self) -> Option<T> {
        let mut slots = self.slots.borrow_mut();
        from_fn(|| slots.pop_back()).find_map(|(_, entry)| entry)
    }

    pub(crate) fn any(&self, test: impl FnMut(&T) -> bool) -> bool {
        self.slots.borrow().iter().filter_map(|(_, entry)| entry.as_ref()).any(test)
    }

    /// What `pick` makes of the entries as they are now.
    pub(crate) fn select<R>(&self, mut pick: impl FnMut(Key, &T) -> Option<R>) -> Vec<R> {
        self.slots.borrow().iter().filter_map(|(key, entry)| pick(*key, entry.as_ref()?)).collect()
    }

    pub(crate) fn snapshot(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.select(|_, entry| Some(entry.clone()))
    }
}

/// A registered hook, handler or listener. Dropping this leaves it registered.
pub struct Registration {
    remove: Box<dyn Fn()>,
}

impl Registration {
    pub(crate) fn new<T>(registry: &'static LocalKey<Registry<T>>, entry: T) -> Self {
        let key = registry.with(|registry| registry.add(entry));
        Self { remove: Box::new(move || drop(registry.with(|registry| registry.remove(key)))) }
    }

    /// Unregisters it. A hook that has begun to run is not interrupted.
    pub fn remove(self) {
        (self.remove)();
    }

    /// Keeps it registered only for as long as the result exists.
    pub fn scoped(self) -> Scoped {
        Scoped(self)
    }
}

impl Debug for Registration {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registration").finish_non_exhaustive()
    }
}

/// Unregisters a hook, handler or listener when its scope is left, whether by a return or an error.
///
/// A scope that the shutdown cuts short has not been left, so its hook still runs.
#[derive(Debug)]
#[must_use = "dropping this unregisters at once"]
pub struct Scoped(Registration);

impl Drop for Scoped {
    fn drop(&mut self) {
        if !cleanup::is_cutting_short() {
            (self.0.remove)();
        }
    }
}
