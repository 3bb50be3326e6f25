//! Fuzzing a guest's cleanup: every signal, kill, power loss and error, at every point.
//!
//! A campaign runs a baseline with no faults, learns from it what the guest does with its files and
//! requests, and then holds every faulted execution to that. It needs no assertions:
//!
//! ```
//! use winddown::fuzz::{self, Options};
//! use winddown::scenario::{Guest, Scenario};
//!
//! let data = tempfile::tempdir()?;
//! let dir = vec![format!("{}::/data", data.path().display()).parse()?];
//! let scenario = Scenario::from(Guest { dir, ..Guest::new("guests/prebuilt/saves.wasm") });
//!
//! let report = fuzz::run(&scenario, &winddown::Loader::default(), &Options::executions(2_000))?;
//! assert!(report.passed() && report.complete, "{report}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod baseline;
mod campaign;
mod crashes;
mod files;
mod finding;
mod gaps;
mod halt;
mod kept;
mod map;
mod novelty;
mod oracle;
mod points;
mod ran;
mod search;
mod shrink;
mod stage;
mod story;
mod summary;
mod sweep;
mod task;
mod transcript;

use std::fmt;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub use self::finding::{Finding, Injected};
pub use self::gaps::Gap;
use self::halt::Halt;
pub use self::kept::{Kept, KeptError, Replayed};
pub use self::map::Cell;
use self::stage::Stage;
pub use self::summary::Report;
pub use crate::scenario::fuzz::Kind;
use crate::scenario::text::invalid;
use crate::scenario::{InvalidSetting, Scenario};
use crate::{Error, Loader};

/// How long a campaign runs and on what. What it tries is in [`Scenario::fuzz`].
#[derive(Clone, Debug)]
pub struct Options {
    /// Stop after this long.
    pub time: Option<Duration>,
    /// Stop after about this many lives. Alone, it gives the same campaign on every machine and with any `jobs`.
    pub executions: Option<u64>,
    /// Set this from any thread to stop at once, keeping what was found.
    pub interrupt: Arc<AtomicBool>,
    /// How many threads to use.
    pub jobs: NonZeroUsize,
    /// The part of the work to do.
    pub shard: Shard,
    /// Run every fault at every point for real, and restart on every disk even if it was seen before.
    /// It finds nothing more, and is there to show that.
    pub brute_force: bool,
}

impl Default for Options {
    /// Thirty seconds on every core.
    fn default() -> Self {
        Self {
            time: Some(Duration::from_secs(30)),
            executions: None,
            interrupt: Arc::default(),
            jobs: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            shard: Shard::default(),
            brute_force: false,
        }
    }
}

impl Options {
    /// A campaign that repeats exactly, as a test should.
    pub fn executions(count: u64) -> Self {
        Self { time: None, executions: Some(count), ..Self::default() }
    }
}

/// `I/N`: one of `N` parts of a campaign, which need not know of each other.
///
/// `I` runs from 0 to `N - 1` or from 1 to `N`, whichever the job runner counts, as `N` is the same part as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Self {
        Self { number: 1, count: 1 }
    }
}

impl Shard {
    /// Whether it is the only part.
    pub(crate) fn is_whole(self) -> bool {
        self.count == 1
    }

    fn owns(self, work: u64) -> bool {
        work % self.count == self.number % self.count
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

impl FromStr for Shard {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.split_once('/').map(|(number, count)| (number.trim().parse::<u64>(), count.trim().parse()))
        {
            Some((Ok(number), Ok(count @ 1..))) if number <= count => Ok(Self { number, count }),
            _ => invalid!("`{text}` is not a shard; write I/N with I no more than N, such as `2/4`"),
        }
    }
}

/// How a campaign is getting on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// Lives run so far.
    pub executions: u64,
    /// What it is doing.
    pub phase: Phase,
    /// What it has found, oldest first. A finding is final once it is here.
    pub findings: &'a [Finding],
}

/// What a campaign is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Running the guests with no faults. They are compiled by now.
    Baseline,
    /// Trying each fault at each point.
    SingleFaults,
    /// Trying several faults together.
    Combinations,
    /// Shrinking a suspect, and playing it with full budgets.
    Confirming(Kind),
}

/// Runs a campaign to the end of its budget, or until there is nothing left to try.
pub fn run(scenario: &Scenario, loader: &Loader, options: &Options) -> Result<Report, Error> {
    watch(scenario, loader, options, |_| ControlFlow::Continue(()))
}

/// As [`run`], telling `observer` after each execution. It can end the campaign, which keeps what was found.
pub fn watch(
    scenario: &Scenario,
    loader: &Loader,
    options: &Options,
    mut observer: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send,
) -> Result<Report, Error> {
    let mut stage = Stage::new(scenario, loader, options.jobs)?;
    stage.halt = Halt::of(options);
    campaign::run(&stage, options, &mut observer)
}
