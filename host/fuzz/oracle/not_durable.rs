//! `not-durable`: success was reported for data that a power loss can still take.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::is_answered_below;
use crate::fuzz::story::Injection;
use crate::record::request::Outcome;
use crate::record::{self, Cause, Stream};
use crate::scenario::fuzz::{Family, is_under};
use crate::scenario::{Stimulus, When};
use crate::sim::trace::FileAction;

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
    let has_old_gap = |path: &str| {
        history.pasts.iter().any(|past| past.files.get(path).is_some_and(|file| file.sync_failed))
    };
    let (mut replay, mut uses) = (ran.disk.replay(), ran.trace.files.iter().peekable());
    let mut unchecked = BTreeMap::new();
    for (event, what) in successes(case) {
        let step = ran.trace.steps.partition_point(|step| step.events <= event);
        while let Some(used) = uses.next_if(|used| used.step < step) {
            let path = match &used.action {
                FileAction::Wrote { .. } | FileAction::OpenedToWrite { created: true, .. } => &used.path,
                FileAction::Renamed { to, .. } => to,
                _ => continue,
            };
            if settings.durable.iter().any(|durable| is_under(path, durable))
                && !baseline.temporary.contains_key(path)
                && !has_old_gap(path)
            {
                unchecked.insert(path, ran.trace.steps[used.step].guest);
            }
        }
        if unchecked.is_empty() {
            continue;
        }
        let next = ran.trace.steps.get(step);
        replay.advance_to(next.map_or(ran.disk.position(), |next| next.position));
        let (live, durable) = (replay.after_kill(), replay.power_loss().state(0));
        let at_risk = |(path, guest): &(&Arc<str>, usize)| {
            stage
                .contents(&live, *guest, path)
                .is_some_and(|now| Some(now) != stage.contents(&durable, *guest, path))
        };
        if let Some((path, guest)) = std::mem::take(&mut unchecked).into_iter().find(at_risk) {
            let (victim, when) =
                next.and_then(|next| Some((next.guest, When::Call(next.call?)))).unwrap_or((0, When::Exit));
            // A power loss that came later in this act may have found the data synced by then.
            let is_done = act.has(Family::Power)
                && stage.contents(ran.left(), guest, path) != stage.contents(&ran.disk, guest, path);
            let cure = if stage.main.is_preview_1(guest) { SYNC_PREVIEW_1 } else { SYNC };
            let message = format!(
                "The guest {what} while a power loss could still take what it had written to {path}."
            );
            let needs = (!is_done).then(|| Injection::new(victim, Stimulus::Power(Some(0)), when));
            return Some(Suspect {
                needs,
                ..Suspect::new(Kind::NotDurable, "success", message, cure).at(path)
            });
        }
    }
    None
}

/// The letters that a line begins with, which tell `stored 7` from `error: 7`.
fn first_word(line: &str) -> &str {
    line.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default()
}

/// The events that report success, with what each was. They end once a failure has been reported.
fn successes(Case { stage, baseline, ran, .. }: &Case) -> impl Iterator<Item = (usize, String)> {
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
