//! Paths that a guest keeps checking, and who made them: the story of a lock file that never goes away.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::Provisions;
use crate::lock;
use crate::record::{Maker, Polled};

/// A guest polls for a few paths at most. Older ones make way.
const MAX_PROBED: usize = 4;
/// A path is being polled for once it has been checked in this many rounds.
const MIN_ROUNDS: u64 = 3;
/// Each of the two generations of makers holds this many paths.
const MAX_MADE: usize = 50_000;

/// What a call did with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    /// Looked at it or read it.
    Checked,
    /// Failed to make or remove it.
    Refused,
    Made,
    Removed,
}

impl Touch {
    /// A change that did not work is a refusal.
    pub(crate) fn if_it(self, worked: bool) -> Self {
        if worked || self == Self::Checked { self } else { Self::Refused }
    }

    pub(crate) fn of_open(creating: bool, worked: bool) -> Self {
        if creating { Self::Made.if_it(worked) } else { Self::Checked }
    }
}

/// One life, as the maker of files.
#[derive(Debug)]
struct Identity {
    guest: Arc<str>,
    life: u32,
    ended: AtomicBool,
}

/// Who made each of a run's recent files, by its path on the host.
#[derive(Debug, Default)]
pub(crate) struct Makers(Mutex<[HashMap<PathBuf, Made>; 2]>);

/// By whom, and when.
type Made = (Arc<Identity>, Duration);

impl Makers {
    fn set(&self, path: PathBuf, maker: Option<Made>) {
        let [newer, older] = &mut *lock(&self.0);
        older.remove(&path);
        if newer.len() >= MAX_MADE {
            *older = std::mem::take(newer);
        }
        match maker {
            Some(maker) => newer.insert(path, maker),
            None => newer.remove(&path),
        };
    }
}

/// How a life's paths relate to those of the other lives of its run.
#[derive(Debug)]
pub(crate) struct Neighbours {
    identity: Arc<Identity>,
    provisions: Arc<Provisions>,
    /// `None` when the run has only the one life.
    makers: Option<Arc<Makers>>,
}

impl Neighbours {
    pub(crate) fn new(
        guest: Arc<str>,
        life: u32,
        provisions: Arc<Provisions>,
        makers: Option<Arc<Makers>>,
    ) -> Self {
        Self { identity: Arc::new(Identity { guest, life, ended: false.into() }), provisions, makers }
    }

    pub(super) fn has_any(&self) -> bool {
        self.makers.is_some()
    }

    pub(super) fn note_end(&self) {
        self.identity.ended.store(true, Ordering::Relaxed);
    }

    pub(super) fn note(&self, path: &str, made_at: Option<Duration>) {
        if let (Some(makers), Some(path)) = (&self.makers, self.provisions.host_path(path)) {
            makers.set(path, made_at.map(|at| (self.identity.clone(), at)));
        }
    }

    /// `age_of` gives the time since a host path was last changed, if it is there.
    pub(super) fn maker(&self, path: &str, now: Duration, age_of: AgeOf) -> Maker {
        let Some((age, path)) = self.provisions.host_path(path).and_then(|path| Some((age_of(&path)?, path)))
        else {
            return Maker::Missing;
        };
        let known = self
            .makers
            .as_ref()
            .and_then(|makers| lock(&makers.0).iter().find_map(|made| made.get(&path).cloned()));
        match known {
            Some((maker, at)) => Maker::Guest {
                guest: maker.guest.clone(),
                life: maker.life,
                alive: !maker.ended.load(Ordering::Relaxed),
                age: now.saturating_sub(at),
            },
            None if age > now => Maker::BeforeTheRun { age },
            None => Maker::Unknown { age },
        }
    }
}

pub(crate) type AgeOf<'a> = &'a dyn Fn(&std::path::Path) -> Option<Duration>;

/// The paths that a life has checked lately. A round is the stretch between two of its waits.
#[derive(Debug, Default)]
pub(super) struct Probes {
    round: u64,
    recent: Vec<Probe>,
}

#[derive(Debug)]
struct Probe {
    path: Arc<str>,
    since: Duration,
    rounds: u64,
    last_round: u64,
}

impl Probes {
    pub(super) fn next_round(&mut self) {
        self.round += 1;
    }

    /// A refusal counts as a round by itself, since a guest may retry without waiting.
    pub(super) fn check(&mut self, path: Arc<str>, now: Duration, refused: bool) {
        let round = self.round;
        let mut probe = self.take(&path).unwrap_or(Probe { path, since: now, rounds: 1, last_round: round });
        probe.rounds += u64::from(std::mem::replace(&mut probe.last_round, round) != round || refused);
        if self.recent.len() >= MAX_PROBED {
            self.recent.remove(0);
        }
        self.recent.push(probe);
    }

    pub(super) fn forget(&mut self, path: &str) {
        self.take(path);
    }

    fn take(&mut self, path: &str) -> Option<Probe> {
        self.recent.iter().position(|probe| *probe.path == *path).map(|position| self.recent.remove(position))
    }

    /// Those that it is still checking.
    pub(super) fn polled(&self, now: Duration, maker: impl Fn(&str) -> Maker) -> Vec<Polled> {
        let current = self
            .recent
            .iter()
            .filter(|probe| probe.rounds >= MIN_ROUNDS && self.round - probe.last_round <= MIN_ROUNDS);
        let polled = |Probe { path, since, rounds, .. }: &Probe| Polled {
            path: path.clone(),
            times: *rounds,
            duration: now.saturating_sub(*since),
            maker: maker(path),
        };
        current.map(polled).collect()
    }
}
