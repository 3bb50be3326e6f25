//! What a campaign covered, and what it could not.

use std::time::Duration;

use super::baseline::Baseline;
use super::oracle::Suspect;
use super::stage::Stage;
use super::{Cell, Finding, Shard};
use crate::Error;
use crate::record::{Cause, Kind};
use crate::scenario::fuzz::Family;
use crate::sim::Plan;

const MORE_TIME: &str = "Give it more --time.";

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
    /// `swept`. That is no pass.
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

/// Something that a campaign had no chance to test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gap {
    /// What the guest did or did not do.
    pub what: String,
    /// The flag or scenario that would test more.
    pub remedy: String,
}

impl Gap {
    pub(super) fn interrupted() -> Self {
        Self {
            what: "It was interrupted before every single fault was tried.".into(),
            remedy: "To stop it early with a verdict, use --time or --executions.".into(),
        }
    }

    pub(super) fn unconfirmed(Suspect { bug, message, .. }: &Suspect) -> Self {
        Self {
            what: format!("It ended before it could confirm a suspected {}. {message}", bug.kind),
            remedy: MORE_TIME.into(),
        }
    }
}

impl Report {
    pub(super) fn without_baseline(time: Duration) -> Self {
        let what = "It ended before the guest had run once with no faults, so nothing was tested.".into();
        Self {
            time,
            inconclusive: true,
            gaps: vec![Gap { what, remedy: MORE_TIME.into() }],
            ..Self::default()
        }
    }

    /// Whether it reached a conclusion, and has no finding but those that are allowed.
    pub fn passed(&self) -> bool {
        !self.inconclusive && self.findings.iter().all(|finding| finding.allowed)
    }
}

pub(super) fn gaps(stage: &Stage, baseline: &Baseline) -> Result<Vec<Gap>, Error> {
    let (ran, scenario, mut gaps) = (&baseline.ran, &stage.scenario, Vec::new());
    let mut add = |what: String, remedy: &str| gaps.push(Gap { what, remedy: remedy.into() });

    let failed = matches!(ran.cause, Cause::Exit { code: 1.. } | Cause::Trap(_)) && ran.ended_unasked();
    if failed {
        let what = format!(
            "With no fault, the guest ends with status {}, so that is what is expected of it.{}",
            ran.cause.status(),
            ran.last_words()
        );
        add(what, "Check its arguments and grants with `winddown run --sim`.");
    }
    let ungranted = if failed { stage.main.ungranted_paths(&Plan::default())? } else { Vec::new() };
    for event in ran.events.iter().chain(&ungranted) {
        match &event.kind {
            Kind::Denied { what, grant } => {
                add(
                    format!("The guest was denied {what}."),
                    &grant.as_ref().map(|grant| format!("Add {grant}.")).unwrap_or_default(),
                );
            }
            Kind::NotSimulated { what } => add(
                format!("The guest tried {what}, which is not simulated."),
                "Use TCP and IP addresses, with a [[server]] in a scenario file.",
            ),
            _ => {}
        }
    }

    if !ran.files().iter().any(|(_, file)| file.changed) {
        let has_folder = scenario.guests.iter().any(|guest| !guest.dir.is_empty());
        let remedy = if has_folder {
            "Give it arguments or clients that make it write."
        } else {
            "Grant it a folder, as with --dir data::/data."
        };
        add("The guest wrote no file, so kills and power losses had nothing to spoil.".into(), remedy);
    }
    if baseline.listeners.is_empty() {
        let remedy = "To drain on TERM, use the SDK or import `signals` from `winddown wit`.";
        add("The guest never listened for signals, so each one simply ends it.".into(), remedy);
    }
    for &port in std::collections::BTreeSet::from_iter(&ran.trace.ports) {
        if stage.is_single() && scenario.clients.iter().all(|client| client.connect.0.port() != port) {
            let remedy =
                format!("Fuzz a scenario file with a client: [[client]] connect = {port}, http = \"GET /\".");
            add(format!("The guest listened on port {port}, and no client called it."), &remedy);
        }
    }
    if stage.is_single() && stage.settings().faults.iter().all(|family| *family == Family::Freeze) {
        add(
            "A freeze only reorders several guests, so no fault was tried.".into(),
            "Add others to --faults.",
        );
    }
    if baseline.is_endless {
        add(
            "The guest never goes quiet, so it was stopped a thousand host calls after its workload.".into(),
            "If it does end, give it longer with --horizon.",
        );
    }
    Ok(gaps)
}
