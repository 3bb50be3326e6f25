//! Ordered collections of hooks, handlers and wakers, and the handles that remove from them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Debug, Formatter};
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
/// registry again.
pub(crate) struct Registry<T>(RefCell<BTreeMap<Key, T>>);

impl<T> Registry<T> {
    pub(crate) const fn new() -> Self {
        Self(RefCell::new(BTreeMap::new()))
    }

    pub(crate) fn insert(&self, key: Key, entry: T) -> Option<T> {
        self.0.borrow_mut().insert(key, entry)
    }

    pub(crate) fn remove(&self, key: Key) -> Option<T> {
        self.0.borrow_mut().remove(&key)
    }

    pub(crate) fn pop_oldest(&self) -> Option<T> {
        let key = *self.0.borrow().first_key_value()?.0;
        self.remove(key)
    }

    pub(crate) fn pop_newest(&self) -> Option<T> {
        let key = *self.0.borrow().last_key_value()?.0;
        self.remove(key)
    }

    pub(crate) fn any(&self, test: impl FnMut(&T) -> bool) -> bool {
        self.0.borrow().values().any(test)
    }

    /// What `pick` makes of the entries as they are now.
    pub(crate) fn select<R>(&self, pick: impl FnMut(&T) -> Option<R>) -> Vec<R> {
        self.0.borrow().values().filter_map(pick).collect()
    }

    pub(crate) fn snapshot(&self) -> Vec<T>
    where
        T: Clone,
    {
        self.select(|entry| Some(entry.clone()))
    }
}

/// A registered hook, handler or listener. Dropping this leaves it registered.
pub struct Registration {
    remove: Box<dyn Fn()>,
}

impl Registration {
    pub(crate) fn new<T>(registry: &'static LocalKey<Registry<T>>, entry: T) -> Self {
        let key = fresh_key();
        registry.with(|registry| registry.insert(key, entry));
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
