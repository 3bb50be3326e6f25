//! What a campaign found and covered.

use std::time::Duration;

use super::{Cell, Finding, Gap, Shard};

/// The result of a campaign. It prints as the summary and the findings.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The bugs, in the order in which they were found.
    pub findings: Vec<Finding>,
    /// The single faults that were run, in the order of their points. It stops growing at 20,000.
    pub map: Vec<Cell>,
    /// Guest lives that were really run.
    pub executions: u64,
    /// How long it took, without compiling.
    pub time: Duration,
    /// Whether every single fault was covered, at every point of the baseline.
    pub complete: bool,
    /// The part of the work that it did, which is all that `complete` speaks for.
    pub shard: Shard,
    /// Whether single faults were tried at every point, even if only as samples.
    pub swept: bool,
    /// Whether a power loss could leave too many disks to list, so that they were sampled.
    pub sampled: bool,
    /// Whether it ended because there was nothing left to try.
    pub exhausted: bool,
    /// Whether it was cut short in the baseline or with a suspect unconfirmed, or interrupted before it had
    /// `swept`, or had clients that sent nothing. That is no pass.
    pub inconclusive: bool,
    /// The baseline's host calls.
    pub points: u64,
    /// Kills and power losses whose disks were read off a log, with no run of their own.
    pub crashes: u64,
    /// Distinct states on which the guests were restarted.
    pub states: u64,
    /// Reasons why a pass may mean less than it seems to.
    pub gaps: Vec<Gap>,
    /// Things worth knowing that are no findings.
    pub advice: Vec<String>,
    /// Each `checks.sometimes` that was reached and never held.
    pub never_held: Vec<String>,
}

impl Report {
    pub(super) fn without_baseline(time: Duration) -> Self {
        Self { time, inconclusive: true, gaps: vec![Gap::without_baseline()], ..Self::default() }
    }

    /// Whether it reached a conclusion, and has no finding but those that are allowed.
    pub fn passed(&self) -> bool {
        !self.inconclusive && self.findings.iter().all(|finding| finding.allowed)
    }
}
