//! Reasons why a pass may mean less than it seems to.

use std::collections::BTreeSet;

use super::baseline::Baseline;
use super::oracle::{self, Suspect};
use super::stage::Stage;
use super::story::{Act, History};
use crate::Error;
use crate::record::Kind;
use crate::record::request::Outcome;
use crate::scenario::Guest;
use crate::scenario::fuzz::{Family, Settings, is_under};
use crate::sim::Plan;

const MORE_TIME: &str = "Give it more --time.";
const START_SOONER: &str = "Shorten the client's `start`, or give the run longer with --horizon.";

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
    pub(super) fn without_baseline() -> Self {
        Self {
            what: "It ended before the guest had run once with no faults, so nothing was tested.".into(),
            remedy: MORE_TIME.into(),
        }
    }

    pub(super) fn interrupted() -> Self {
        Self {
            what: "It was interrupted before every single fault was tried.".into(),
            remedy: "To stop it early with a verdict, use --time or --executions.".into(),
        }
    }

    pub(super) fn unconfirmed(Suspect { bug, message, .. }: &Suspect) -> Self {
        Self {
            what: format!("It ended before it could confirm a suspected {}. {message}", bug.kind),
            remedy: match bug.kind {
                super::Kind::Hang => "Give it more --time, or a shorter --grace.".into(),
                _ => MORE_TIME.into(),
            },
        }
    }
}

/// A scenario whose clients all stay silent has not been tested at all.
pub(super) fn without_workload(stage: &Stage, baseline: &Baseline) -> Option<Gap> {
    let mut outcomes = baseline.ran.requests().map(|(_, request)| &request.outcome).peekable();
    let was_refused = outcomes.peek().is_some();
    if stage.scenario.clients.is_empty() || outcomes.any(|outcome| *outcome != Outcome::Refused) {
        return None;
    }
    let is_ready = |name: &String| baseline.ran.events_of(name).any(|(_, kind)| *kind == Kind::Ready);
    let (what, remedy) = match stage.scenario.guests.iter().map(Guest::name).find(|name| !is_ready(name)) {
        _ if was_refused => (
            "Every connection of the clients was refused.".into(),
            "Check their `connect`, and that the guest listens before it is ready.",
        ),
        Some(name) => (
            format!("No client sent anything, as {name} never became ready."),
            "It has to listen or wait, and if it imports `process.ready`, to call that.",
        ),
        None => ("The run ended before any client had sent anything.".into(), START_SOONER),
    };
    Some(Gap { what, remedy: remedy.into() })
}

pub(super) fn of(stage: &Stage, baseline: &Baseline) -> Result<Vec<Gap>, Error> {
    Ok([in_workload(stage, baseline)?, in_settings(stage, baseline)?].concat())
}

fn in_workload(stage: &Stage, baseline: &Baseline) -> Result<Vec<Gap>, Error> {
    let (ran, scenario, mut gaps) = (&baseline.ran, &stage.scenario, Vec::new());
    let mut add = |what: String, remedy: &str| gaps.push(Gap { what, remedy: remedy.into() });

    let failed = ran.failed_unasked();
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
    for &port in BTreeSet::from_iter(&ran.trace.ports) {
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
    let names = scenario.clients.iter().enumerate().map(|(index, client)| client.name(index));
    let heard_from: BTreeSet<_> = ran.requests().map(|(_, request)| &*request.client).collect();
    for name in names.filter(|name| !heard_from.is_empty() && !heard_from.contains(name.as_str())) {
        add(format!("The run ended before {name} had sent anything."), START_SOONER);
    }
    if baseline.is_endless && without_workload(stage, baseline).is_none() {
        add(
            "The guest never goes quiet, so it was stopped a thousand host calls after its workload.".into(),
            "If it does end, give it longer with --horizon.",
        );
    }
    Ok(gaps)
}

/// Settings whose oracles had nothing to judge.
fn in_settings(stage: &Stage, baseline: &Baseline) -> Result<Vec<Gap>, Error> {
    let (Settings { durable, lock, dump, success_line, .. }, mut gaps) = (stage.settings(), Vec::new());
    let mut add = |what: String, remedy: &str| gaps.push(Gap { what, remedy: remedy.into() });

    let changed = baseline.ran.files().iter().filter(|(_, file)| file.changed);
    let changed: Vec<_> = changed.map(|(path, _)| path).collect();
    for (setting, paths) in [("durable", durable), ("lock", lock)] {
        for path in paths.iter().filter(|path| !changed.iter().any(|changed| is_under(changed, path))) {
            add(
                format!("With no fault nothing is written at {path}, so `{setting}` had nothing to check."),
                "Spell the path as the guest does.",
            );
        }
    }
    if !durable.is_empty() && !stage.tries(Family::Power) {
        add("`durable` is about power losses, and none was tried.".into(), "Add power to --faults.");
    }
    if let Some(text) = success_line.as_ref().filter(|_| !oracle::reports_success(stage, baseline)) {
        add(
            format!(
                "With no fault no reply or line reports success with {text:?}, so `durable` checked none."
            ),
            "Spell `success-line` as the guest does, in the same case.",
        );
    }
    if let Some(path) = oracle::written_late(stage, baseline) {
        add(
            format!(
                "The guest writes {path} after its last reply or line, and `durable` holds a report only to what was written before it."
            ),
            "To find a report that comes before its write, use --verify.",
        );
    }
    if !lock.is_empty() && stage.is_single() {
        add("A lone guest has no rival for its `lock`.".into(), "Fuzz a scenario file with two guests.");
    }
    if dump.is_some() {
        let after =
            stage.after(&History::beginning(stage.seed_disk().clone()), Act::default(), &baseline.ran);
        let dumped = stage.play(&after, &Act { dump: true, ..Act::default() }, baseline.tight(1))?;
        if dumped.failed_unasked() {
            let (status, words) = (dumped.cause.status(), dumped.last_words());
            add(
                format!("With the `dump` arguments, the guest ends with status {status}.{words}"),
                "Check them with `winddown run --sim`.",
            );
        }
    }
    Ok(gaps)
}
