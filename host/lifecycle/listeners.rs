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
    /// How many listeners want each signal, by its number.
    wanting: [u32; 16],
    attention: Attention,
}

/// What a guest could know of signals. While this stays the same, it cannot tell when one comes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attention {
    /// A bit for each signal that it listens for.
    heard: u16,
    /// How many times it has asked about signals or its drain.
    looks: u32,
}

impl Attention {
    pub(crate) fn hears(self, signal: Signal) -> bool {
        self.heard & 1 << signal as u8 != 0
    }

    pub(crate) fn hears_a_stop(self) -> bool {
        self.hears(Signal::Terminate) || self.hears(Signal::Interrupt)
    }

    pub(crate) fn is_deaf(self) -> bool {
        self.heard == 0
    }
}

#[derive(Debug)]
struct Listener {
    wanted: Vec<Signal>,
    unread: VecDeque<Signal>,
}

impl Listeners {
    pub(super) fn attention(&self) -> Attention {
        self.attention
    }

    pub(super) fn note_look(&mut self) {
        self.attention.looks = self.attention.looks.wrapping_add(1);
    }

    fn note_change(&mut self, signals: &[Signal], added: bool) {
        self.note_look();
        for signal in signals {
            let count = &mut self.wanting[*signal as usize];
            *count = if added { *count + 1 } else { *count - 1 };
            self.attention.heard =
                self.attention.heard & !(1 << *signal as u8) | u16::from(*count > 0) << *signal as u8;
        }
    }

    pub(super) fn add(&mut self, signals: &[Signal]) -> ListenerId {
        self.made += 1;
        let wanted: Vec<_> = Signal::ALL.into_iter().filter(|signal| signals.contains(signal)).collect();
        self.note_change(&wanted, true);
        self.live.insert(ListenerId(self.made), Listener { wanted, unread: VecDeque::new() });
        ListenerId(self.made)
    }

    /// Returns the signals that the listener never handed over.
    pub(super) fn remove(&mut self, id: ListenerId) -> Vec<Signal> {
        let Some(listener) = self.live.remove(&id) else { return Vec::new() };
        self.note_change(&listener.wanted, false);
        listener.unread.into()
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
        self.note_look();
        self.live.get_mut(&id)?.unread.pop_front()
    }

    pub(super) fn has_unread(&mut self, id: ListenerId) -> bool {
        self.note_look();
        self.live.get(&id).is_some_and(|listener| !listener.unread.is_empty())
    }

    /// Each kind of signal that some listener still holds.
    pub(super) fn unread(&self) -> Vec<Signal> {
        let held = |signal: &Signal| self.live.values().any(|listener| listener.unread.contains(signal));
        Signal::ALL.into_iter().filter(held).collect()
    }
}
