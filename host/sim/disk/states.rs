//! Listing the distinct states of a power loss.

use std::collections::BTreeSet;

use super::power_loss::Subject;
use super::{Disk, Fingerprint, PowerLoss};

impl PowerLoss {
    /// Lists the distinct states lazily, each with a choice that [picks](Self::state) it.
    ///
    /// Many outcomes can leave one state, so the search gives up after trying `max_tries` of them.
    /// [`upper_bound`](Self::upper_bound) tries are enough, and far fewer often are.
    pub(crate) fn states(&self, max_tries: u64) -> States<'_> {
        let mut wheels: Vec<_> = (0..self.chains.len()).collect();
        wheels.sort_by_key(|&chain| self.chains[chain].subject);
        States {
            loss: self,
            digits: Some(vec![0; wheels.len()]),
            wheels,
            tries_left: max_tries,
            seen: BTreeSet::new(),
            skipped_a_state: false,
        }
    }
}

/// The iterator of [`PowerLoss::states`].
#[derive(Debug)]
pub(crate) struct States<'a> {
    loss: &'a PowerLoss,
    /// The outcome to try next, on an odometer.
    digits: Option<Vec<u64>>,
    /// Its chains, fastest first: data, attributes, names. Whether one matters depends on slower ones only.
    wheels: Vec<usize>,
    tries_left: u64,
    seen: BTreeSet<Fingerprint>,
    skipped_a_state: bool,
}

impl States<'_> {
    /// Whether every state has been listed. If it is false once the iterator ends, sample the rest.
    pub(crate) fn is_complete(&self) -> bool {
        self.digits.is_none() && !self.skipped_a_state
    }

    /// The next outcome that differs in something that `matters`.
    fn turn(&self, mut digits: Vec<u64>, matters: impl Fn(Subject) -> bool) -> Option<Vec<u64>> {
        for &wheel in &self.wheels {
            let chain = &self.loss.chains[wheel];
            if digits[wheel] < chain.steps && matters(chain.subject) {
                digits[wheel] += 1;
                return Some(digits);
            }
            digits[wheel] = 0;
        }
        None
    }
}

impl Iterator for States<'_> {
    type Item = (u64, Disk);

    fn next(&mut self) -> Option<Self::Item> {
        while self.tries_left > 0 {
            self.tries_left -= 1;
            let digits = self.digits.take()?;
            if self.loss.add_prerequisites(&mut digits.clone()) {
                // These names cannot land alone. With what they need, they get a turn of their own.
                self.digits = self.turn(digits, |subject| subject == Subject::Names);
                continue;
            }
            let (choice, disk) = (self.loss.encode(&digits), self.loss.land(&digits));
            self.digits = self.turn(digits, |subject| match subject {
                Subject::Data { file, offset, .. } => disk.stat(file).is_ok_and(|stat| offset < stat.size),
                Subject::Attributes(inode) => disk.tree.contents(inode).is_ok(),
                Subject::Names => true,
            });
            match choice {
                Some(choice) if self.seen.insert(disk.fingerprint()) => return Some((choice, disk)),
                Some(_) => {}
                None => self.skipped_a_state |= !self.seen.contains(&disk.fingerprint()),
            }
        }
        None
    }
}
