//! Paths that a guest keeps checking, and who made them: the story of a lock file that never goes away.

use std::collections::HashMap;
use std::mem::replace;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::Provisions;
use crate::lock;
use crate::record::{Maker, Polled};

/// A guest polls for a few paths at most. Older ones make way.
const MAX_PROBED: usize = 8;
/// A path is being polled for once it has been checked in this many rounds, or this often with no wait between.
const MIN_ROUNDS: u64 = 3;
const MIN_BUSY_CHECKS: u64 = 1000;
/// It no longer is after a pause this many times its longest, which allows for backing off, and the slack.
const PAUSE_GROWTH: u32 = 4;
const PAUSE_SLACK: Duration = Duration::from_secs(1);
/// Each of the two generations of makers holds this many paths.
const MAX_MADE: usize = 50_000;
const MAX_MADE_PATH_BYTES: usize = 512;

/// What a call did with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Touch {
    /// Looked at it or read it.
    Checked,
    /// Looked for it in vain.
    Missed,
    /// Failed to make it.
    Refused,
    Made,
    /// Opened it in a way that makes it only if it is missing.
    Ensured,
    Removed,
    /// Failed to remove it.
    Left,
}

impl Touch {
    /// What became of an attempt at this.
    pub(crate) fn if_it(self, worked: bool) -> Self {
        match self {
            Self::Checked if !worked => Self::Missed,
            Self::Made | Self::Ensured if !worked => Self::Refused,
            Self::Removed if !worked => Self::Left,
            _ => self,
        }
    }

    pub(crate) fn of_open(create: bool, exclusive: bool) -> Self {
        match (create, exclusive) {
            (false, _) => Self::Checked,
            (true, false) => Self::Ensured,
            (true, true) => Self::Made,
        }
    }
}

/// One life, as the maker of files.
#[derive(Debug)]
struct Identity {
    guest: Arc<str>,
    life: u32,
    ended: OnceLock<Duration>,
}

/// Who made each of a run's recent files, by its path on the host.
#[derive(Debug, Default)]
pub(crate) struct Makers(Mutex<[HashMap<PathBuf, Made>; 2]>);

/// By whom, and when.
type Made = (Arc<Identity>, Duration);

impl Makers {
    fn get(&self, path: &Path) -> Option<Made> {
        lock(&self.0).iter().find_map(|made| made.get(path).cloned())
    }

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
        Self { identity: Arc::new(Identity { guest, life, ended: OnceLock::new() }), provisions, makers }
    }

    pub(super) fn note_end(&self, now: Duration) {
        self.identity.ended.get_or_init(|| now);
    }

    pub(super) fn note(&self, path: &str, touch: Touch, now: Duration) {
        if matches!(touch, Touch::Made | Touch::Ensured | Touch::Removed)
            && path.len() <= MAX_MADE_PATH_BYTES
            && let Some(makers) = &self.makers
            && let Some(path) = self.provisions.host_path(path)
            && (touch != Touch::Ensured || makers.get(&path).is_none())
        {
            makers.set(path, (touch != Touch::Removed).then(|| (self.identity.clone(), now)));
        }
    }

    /// `age_of` gives the time since a host path was last changed, if it is there.
    pub(super) fn maker(&self, path: &str, now: Duration, age_of: AgeOf) -> Maker {
        let Some((age, path)) = self.provisions.host_path(path).and_then(|path| Some((age_of(&path)?, path)))
        else {
            return Maker::Missing;
        };
        match self.makers.as_ref().and_then(|makers| makers.get(&path)) {
            Some((maker, at)) => Maker::Guest {
                guest: maker.guest.clone(),
                life: maker.life,
                // One that the same stroke kills, as at the horizon, was alive throughout the wait.
                dead_for: maker.ended.get().filter(|ended| **ended < now).map(|ended| now - *ended),
                age: now.saturating_sub(at),
            },
            None if age > now => Maker::BeforeTheRun { age },
            None => Maker::Unknown { age },
        }
    }
}

pub(crate) type AgeOf<'a> = &'a dyn Fn(&Path) -> Option<Duration>;

/// The paths that a life has checked lately. A round is the stretch between two of its waits.
#[derive(Debug, Default)]
pub(super) struct Probes {
    round: u64,
    recent: Vec<Probe>,
}

#[derive(Debug)]
struct Probe {
    path: Arc<str>,
    /// Whether the path was there. Once that changes, the guest has what it was waiting for.
    found: bool,
    since: Duration,
    latest: Duration,
    longest_pause: Duration,
    checks: u64,
    rounds: u64,
    last_round: u64,
}

impl Probe {
    fn new(path: Arc<str>, found: bool, now: Duration, last_round: u64) -> Self {
        let longest_pause = Duration::ZERO;
        Self { path, found, since: now, latest: now, longest_pause, checks: 0, rounds: 1, last_round }
    }

    fn is_polling(&self, now: Duration) -> bool {
        (self.rounds >= MIN_ROUNDS || self.checks >= MIN_BUSY_CHECKS)
            && now.saturating_sub(self.latest) <= self.longest_pause * PAUSE_GROWTH + PAUSE_SLACK
    }
}

impl Probes {
    pub(super) fn next_round(&mut self) {
        self.round += 1;
    }

    pub(super) fn note(&mut self, path: Arc<str>, touch: Touch, now: Duration) {
        match touch {
            Touch::Checked | Touch::Refused => self.check(path, true, now),
            Touch::Missed => self.check(path, false, now),
            // A guest that changes a path is not waiting for it, nor for a folder that holds it.
            Touch::Made | Touch::Ensured | Touch::Removed => {
                self.recent.retain(|probe| !Path::new(&*path).starts_with(&*probe.path))
            }
            Touch::Left => {}
        }
    }

    fn check(&mut self, path: Arc<str>, found: bool, now: Duration) {
        let position = self.recent.iter().position(|probe| probe.path == path);
        let known =
            position.map(|position| self.recent.remove(position)).filter(|probe| probe.found == found);
        let mut probe = known.unwrap_or_else(|| Probe::new(path, found, now, self.round));
        probe.checks += 1;
        probe.rounds += u64::from(replace(&mut probe.last_round, self.round) != self.round);
        probe.longest_pause = probe.longest_pause.max(now.saturating_sub(replace(&mut probe.latest, now)));
        if self.recent.len() >= MAX_PROBED {
            self.recent.remove(0);
        }
        self.recent.push(probe);
    }

    /// Those that it is still checking.
    pub(super) fn polled(&self, now: Duration, maker: impl Fn(&str) -> Maker) -> Vec<Polled> {
        let polled = |Probe { path, since, checks, .. }: &Probe| Polled {
            path: path.clone(),
            times: *checks,
            duration: now.saturating_sub(*since),
            maker: maker(path),
        };
        self.recent.iter().filter(|probe| probe.is_polling(now)).map(polled).collect()
    }
}
