//! A life's signal listeners and their queues.

use std::collections::{BTreeMap, VecDeque};

use crate::Signal;

/// Past this many unread signals, a listener takes only kinds that it does not already hold.
const MAX_UNREAD: usize = 1024;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ListenerId(u64);

#[derive(Debug, Default)]
pub(super) struct Listeners {
    live: BTreeMap<ListenerId, Listener>,
    made: u64,
}

#[derive(Debug)]
struct Listener {
    wanted: Vec<Signal>,
    unread: VecDeque<Signal>,
}

impl Listeners {
    pub(super) fn add(&mut self, signals: &[Signal]) -> ListenerId {
        self.made += 1;
        let wanted = Signal::ALL.into_iter().filter(|signal| signals.contains(signal)).collect();
        self.live.insert(ListenerId(self.made), Listener { wanted, unread: VecDeque::new() });
        ListenerId(self.made)
    }

    /// Returns the signals that the listener never handed over.
    pub(super) fn remove(&mut self, id: ListenerId) -> Vec<Signal> {
        self.live.remove(&id).map(|listener| listener.unread.into()).unwrap_or_default()
    }

    /// Returns whether any listener had asked for the signal.
    pub(super) fn deliver(&mut self, signal: Signal) -> bool {
        let mut heard = false;
        for Listener { unread, .. } in
            self.live.values_mut().filter(|listener| listener.wanted.contains(&signal))
        {
            heard = true;
            if unread.len() < MAX_UNREAD || !unread.contains(&signal) {
                unread.push_back(signal);
            }
        }
        heard
    }

    pub(super) fn next(&mut self, id: ListenerId) -> Option<Signal> {
        self.live.get_mut(&id)?.unread.pop_front()
    }

    pub(super) fn has_unread(&self, id: ListenerId) -> bool {
        self.live.get(&id).is_some_and(|listener| !listener.unread.is_empty())
    }

    /// Each kind of signal that some listener still holds.
    pub(super) fn unread(&self) -> Vec<Signal> {
        let held = |signal: &Signal| self.live.values().any(|listener| listener.unread.contains(signal));
        Signal::ALL.into_iter().filter(held).collect()
    }
}
