//! When each of some numbered things is next due, so that finding the first does not visit them all.

use std::collections::BTreeSet;
use std::time::Duration;

/// Among those that are due together, the lowest number goes first.
#[derive(Debug)]
pub(crate) struct Agenda {
    order: BTreeSet<(Duration, usize)>,
    due: Vec<Option<Duration>>,
}

impl Agenda {
    /// For the numbers below `count`, with nothing due.
    pub(crate) fn new(count: usize) -> Self {
        Self { order: BTreeSet::new(), due: vec![None; count] }
    }

    pub(crate) fn due(&self, number: usize) -> Option<Duration> {
        self.due[number]
    }

    pub(crate) fn set(&mut self, number: usize, due: Option<Duration>) {
        let old = std::mem::replace(&mut self.due[number], due);
        if old != due {
            if let Some(old) = old {
                self.order.remove(&(old, number));
            }
            self.order.extend(due.map(|due| (due, number)));
        }
    }

    pub(crate) fn first(&self) -> Option<(Duration, usize)> {
        self.order.first().copied()
    }

    pub(crate) fn next_due(&self) -> Option<Duration> {
        self.first().map(|(due, _)| due)
    }

    pub(crate) fn pop(&mut self) -> Option<usize> {
        let (_, number) = self.order.pop_first()?;
        self.due[number] = None;
        Some(number)
    }
}
