//! `not-durable`: success was reported for data that a power loss can still take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::fuzz::baseline::Baseline;
use crate::fuzz::ran::{Ran, is_answered_below};
use crate::fuzz::stage::Stage;
use crate::fuzz::story::Injection;
use crate::record::request::Outcome;
use crate::record::{self, Cause, Stream};
use crate::scenario::fuzz::{Family, is_under};
use crate::scenario::{Stimulus, When};
use crate::sim::trace::{FileAction, FileUse};

const SYNC: &str = "Sync the file, and after a rename its folder too, before reporting success. A sync that failed has lost the data, so never retry it.";
const SYNC_PREVIEW_1: &str = "Sync the file before reporting success, and never retry a sync that failed. A rename also needs a sync of its \
    folder, which a preview 1 guest cannot make: build it for WASI 0.2.";

pub(super) fn judge(case: &Case) -> Option<Suspect> {
    let Case { stage, baseline, history, act, ran } = case;
    let settings = stage.settings();
    let has_room =
        history.story.depth() + (act.faults.len() as u32) < settings.depth && stage.tries(Family::Power);
    if settings.durable.is_empty() || !(has_room || act.has(Family::Power)) {
        return None;
    }

    // What an earlier life failed to sync never lands, and nothing that this one reports is about that.
    let has_old_gap = |path: &str| history.pasts.iter().any(|past| past.failed_to_sync(path));
    let (mut replay, mut uses) = (ran.disk.replay(), ran.trace.files.iter().peekable());
    let mut unchecked = BTreeMap::new();
    for (event, what) in successes(stage, baseline, ran) {
        let step = ran.trace.steps.partition_point(|step| step.events <= event);
        while let Some(used) = uses.next_if(|used| used.step < step) {
            let paths = changed(stage, baseline, ran, used).filter(|path| !has_old_gap(path));
            unchecked.extend(paths.map(|path| (path, ran.trace.steps[used.step].guest)));
        }
        if unchecked.is_empty() {
            continue;
        }
        let next = ran.trace.steps.get(step);
        replay.advance_to(next.map_or(ran.disk.position(), |next| next.position));
        let (live, durable) = (replay.after_kill(), replay.power_loss().state(0));
        let at_risk = |(path, guest): &(&Arc<str>, usize)| {
            let [now, left] = [&live, &durable].map(|disk| stage.contents(disk, *guest, path));
            now != left && (now.is_some() || is_named(stage, path))
        };
        if let Some((path, guest)) = std::mem::take(&mut unchecked).into_iter().find(at_risk) {
            let (victim, when) =
                next.and_then(|next| Some((next.guest, When::Call(next.call?)))).unwrap_or((0, When::Exit));
            // A power loss that came later in this act may have found the data synced by then.
            let is_done = act.has(Family::Power)
                && stage.contents(ran.left(), guest, path) != stage.contents(&ran.disk, guest, path);
            let cure = if stage.main.is_preview_1(guest) { SYNC_PREVIEW_1 } else { SYNC };
            let harm = match stage.stat(&live, guest, path) {
                Some(_) => "take what it had written to",
                None => "bring back",
            };
            let message = format!("The guest {what} while a power loss could still {harm} {path}.");
            let needs = (!is_done).then(|| Injection::new(victim, Stimulus::Power(Some(0)), when));
            return Some(Suspect {
                needs,
                ..Suspect::new(Kind::NotDurable, "success", message, cure).at(path)
            });
        }
    }
    None
}

/// The events at which the baseline reports success by a reply or a line.
fn usual_reports(stage: &Stage, baseline: &Baseline) -> impl Iterator<Item = usize> {
    let events = successes(stage, baseline, &baseline.ran).map(|(event, _)| event);
    events.filter(|event| !matches!(baseline.ran.events[*event].kind, record::Kind::Ended(_)))
}

pub(in crate::fuzz) fn reports_success(stage: &Stage, baseline: &Baseline) -> bool {
    usual_reports(stage, baseline).next().is_some()
}

/// A file that the baseline writes after its last reply or line of success, which so cannot have vouched for it.
pub(in crate::fuzz) fn written_late<'a>(stage: &'a Stage, baseline: &'a Baseline) -> Option<&'a Arc<str>> {
    let ran = &*baseline.ran;
    let last = usual_reports(stage, baseline).last()?;
    let later = ran.trace.files.iter().filter(|used| ran.trace.steps[used.step].events > last);
    later.flat_map(|used| changed(stage, baseline, ran, used)).next()
}

/// The durable paths at which a use of a file changes what there is.
fn changed<'a>(
    stage: &'a Stage,
    baseline: &'a Baseline,
    ran: &'a Ran,
    used: &'a FileUse,
) -> impl Iterator<Item = &'a Arc<str>> {
    let (path, folder) = match &used.action {
        FileAction::Wrote { .. } | FileAction::OpenedToWrite { created: true, .. } => {
            (Some(&used.path), None)
        }
        FileAction::Renamed { to, contents: Some(_), .. } => (Some(to), None),
        FileAction::Renamed { to, contents: None, .. } => (None, Some(to)),
        // Stores reclaim space with no sync, and lose nothing if a power loss undoes that.
        FileAction::Removed | FileAction::Resized { .. } | FileAction::OpenedToWrite { size: 0, .. } => {
            (Some(&used.path).filter(|path| is_named(stage, path)), None)
        }
        _ => (None, None),
    };
    let in_folder = folder.into_iter().flat_map(|folder| ran.files().under(folder)).map(|(path, _)| path);
    path.into_iter().chain(in_folder).filter(|path| {
        stage.settings().durable.iter().any(|durable| is_under(path, durable))
            && !baseline.temporary.contains_key(*path)
    })
}

/// Whether `durable` has this very path, and not only a folder or pattern that covers it.
fn is_named(stage: &Stage, path: &str) -> bool {
    stage.settings().durable.iter().any(|durable| is_under(path, durable) && is_under(durable, path))
}

/// The letters that a line begins with, which tell `stored 7` from `error: 7`.
fn first_word(line: &str) -> &str {
    line.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default()
}

/// The events that report success, with what each was. They end once a failure has been reported.
fn successes(stage: &Stage, baseline: &Baseline, ran: &Ran) -> impl Iterator<Item = (usize, String)> {
    let says = |text: &str| stage.settings().success_line.as_ref().is_none_or(|line| text.contains(line));
    let is_usual = |outcome: &Outcome| baseline.ran.requests().any(|(_, usual)| usual.outcome == *outcome);
    // After an error, a line of a new sort most likely tells of the failure.
    let is_usual_line = |text: &str| {
        let usual = String::from_utf8_lossy(&baseline.ran.acknowledged(usize::MAX).0).into_owned();
        let begins_alike = |line: &str| first_word(line) == first_word(text);
        stage.settings().success_line.is_some()
            || first_word(text).is_empty()
            || usual.lines().any(begins_alike)
    };
    let (mut in_flight, mut had_error) = (BTreeSet::new(), false);
    let judged = ran.events.iter().enumerate().map_while(move |(index, event)| {
        let success = match &event.kind {
            record::Kind::IoFailed { .. } => {
                had_error = true;
                None
            }
            record::Kind::RequestSent(request) => {
                in_flight.insert((&request.client, request.number));
                None
            }
            record::Kind::RequestEnded(request) => {
                in_flight.remove(&(&request.client, request.number));
                let Outcome::Answered { status, reply } = &request.outcome else { return None };
                // A raw reply has no status, so after an error only the usual one is surely a success.
                if !is_answered_below(request, 400)
                    || (had_error && status.is_none() && !is_usual(&request.outcome))
                {
                    return (!had_error).then_some(None);
                }
                // What is unsynced may belong to a request that is still in flight.
                (in_flight.is_empty() && says(reply)).then(|| format!("answered `{}`", request.label))
            }
            record::Kind::Output { stream: Stream::Stdout, bytes } if stage.scenario.clients.is_empty() => {
                let text = String::from_utf8_lossy(bytes);
                if had_error && !is_usual_line(&text) {
                    return None;
                }
                says(&text).then(|| format!("printed {:?}", crate::guest::label(text.trim())))
            }
            record::Kind::Ended(ending) if stage.is_single() && ending.cause == (Cause::Exit { code: 0 }) => {
                (!had_error || ran.ended_unasked()).then(|| "exited with status 0".into())
            }
            _ => None,
        };
        Some(success.map(|what| (index, what)))
    });
    judged.flatten()
}
