//! Locks, and the files that guests use as locks.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::nanos;

/// How far a claim on a lock has got.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum LockState {
    /// It is in the queue.
    Waiting {
        /// The guest that has the lock, with its process if that is another. There is none while the lock passes on.
        holder: Option<String>,
    },
    /// It has the lock.
    Held,
    /// Its lease has run out.
    #[default]
    Expired,
}

/// Why a lock was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Release {
    /// Its holder dropped it.
    Dropped,
    /// Its holder's life ended.
    Ended,
    /// Its lease ran out.
    Expired,
}

/// A path that a guest keeps checking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Polled {
    /// The guest's path for it.
    pub path: Arc<str>,
    /// How many times it has checked.
    pub times: u64,
    /// For how long.
    #[serde(rename = "for_ns", with = "nanos")]
    pub duration: Duration,
    /// Where the file there came from.
    #[serde(flatten)]
    pub maker: Maker,
}

/// Where a file came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "maker", rename_all = "kebab-case")]
pub enum Maker {
    /// There is no such file.
    Missing,
    /// A guest of this run made it.
    Guest {
        /// The guest's name.
        guest: Arc<str>,
        /// Which of its lives.
        life: u32,
        /// The time since that life ended, unless it is still going on.
        #[serde(rename = "dead_for_ns", with = "nanos::optional")]
        dead_for: Option<Duration>,
        /// How long ago.
        #[serde(rename = "age_ns", with = "nanos")]
        age: Duration,
    },
    /// It was there before the run.
    BeforeTheRun {
        /// The time since it was last changed.
        #[serde(rename = "age_ns", with = "nanos")]
        age: Duration,
    },
    /// It changed during the run, and no other guest of the run made it.
    Unknown {
        /// The time since it was last changed.
        #[serde(rename = "age_ns", with = "nanos")]
        age: Duration,
    },
}
