//! What a loader has made lately, for those who ask for the same guests again and again.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::Mutex;

use crate::lock;

/// Each entry can hold a compiled guest of tens of megabytes.
const MAX_ENTRIES: usize = 16;

/// Pairs of a key and a value, of any types, oldest first.
#[derive(Default)]
pub(super) struct Memory(Mutex<VecDeque<Box<dyn Any + Send>>>);

impl Memory {
    pub(super) fn recall<K: PartialEq + 'static, V: Clone + 'static>(&self, wanted: &K) -> Option<V> {
        let entries = lock(&self.0);
        let mut pairs = entries.iter().filter_map(|entry| entry.downcast_ref::<(K, V)>());
        pairs.find(|(key, _)| key == wanted).map(|(_, value)| value.clone())
    }

    pub(super) fn keep<K: Send + 'static, V: Send + 'static>(&self, key: K, value: V) {
        let mut entries = lock(&self.0);
        if entries.len() == MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back(Box::new((key, value)));
    }
}
