//! `diverged`: stopping, restarting and finishing gives another result than running straight through.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Case, Kind, Suspect};
use crate::Error;
use crate::fuzz::story::Act;
use crate::record::Stream;
use crate::scenario::fuzz::{Delivery, Family};

const QUOTED_BYTES: usize = 24;
const QUOTED_LINE_BYTES: usize = 80;

const FINISH_ASIDE: &str = "Give a result its final name only once it is whole and synced, and let a restart redo whatever lacks that name.";
const SYNC_FOLDER: &str = "A power loss can keep a later rename and undo an earlier one. Sync a result and its folder before saving what says that it is done, or let a restart redo whatever is missing. A preview 1 guest cannot sync a folder.";
const WORK_THEN_POSITION: &str = "Make the results durable first, and only then save the position that says they are done. If the file is only a diagnostic log, allow it with --allow diverged:PATH.";
const SAVE_ON_STOP: &str =
    "Save the position as part of stopping, or work it out at start from the results that are there.";
const RELEASE_LAST: &str = "Make what was recovered durable before removing what it was recovered from.";

pub(super) fn files(case: &Case) -> Result<Vec<Suspect>, Error> {
    let mut suspects = differing(case);
    if !suspects.is_empty() {
        let random = case.baseline.random_results(case.stage)?;
        suspects.retain(|suspect| suspect.path.as_ref().is_none_or(|path| !random.contains(path)));
    }
    Ok(suspects)
}

fn differing(case: &Case) -> Vec<Suspect> {
    let Case { stage, baseline, history, ran, .. } = case;
    // Several guests may rightly finish in another order, and an error is a reason to do less.
    let is_comparable =
        baseline.is_idempotent && stage.is_single() && !history.story.0.iter().any(Act::has_error);
    if !is_comparable || !has_finished(case) || ran.left().fingerprint() == baseline.ran.left().fingerprint()
    {
        return Vec::new();
    }
    let (may_lose, may_repeat) = match stage.settings().delivery {
        Delivery::AtLeastOnce => (false, true),
        Delivery::AtMostOnce => (true, false),
        Delivery::ExactlyOnce => (false, false),
        Delivery::OnceUnlessKilled => (false, !history.stopped_cleanly()),
    };
    let differing = baseline.results.iter().filter(|(path, usual)| {
        usual.is_repeatable && stage.contents(ran.left(), 0, path) != Some(usual.contents)
    });
    let suspect = |(path, usual): (&std::sync::Arc<str>, &crate::fuzz::baseline::Outcome)| {
        let [expected, actual] = [baseline.ran.left(), ran.left()].map(|disk| stage.read(disk, 0, path));
        let (what, cure) = if usual.is_appended {
            let (expected, actual) = (String::from_utf8_lossy(&expected), String::from_utf8_lossy(&actual));
            let lost = first_lost(&expected, &actual)
                .filter(|_| !may_lose)
                .map(|line| (format!("lacks the line {:?}", clipped(line)), WORK_THEN_POSITION));
            lost.or_else(|| {
                first_repeated(&expected, &actual)
                    .filter(|_| !may_repeat)
                    .map(|line| (format!("repeats the line {:?}", clipped(line)), SAVE_ON_STOP))
            })?
        } else if !usual.is_sequential {
            // Pages that are updated in place can hold the same data in other bytes.
            return None;
        } else if stage.stat(ran.left(), 0, path).is_none() {
            ("is missing".into(), if history.story.has(Family::Power) { SYNC_FOLDER } else { FINISH_ASIDE })
        } else {
            (difference(&expected, &actual), FINISH_ASIDE)
        };
        Some(
            Suspect::new(
                Kind::Diverged,
                "results",
                format!("After a restart that ran to its end, {path} {what}."),
                cure,
            )
            .at(path),
        )
    };
    differing.filter_map(suspect).collect()
}

fn difference(expected: &[u8], actual: &[u8]) -> String {
    if actual.len() != expected.len() {
        return format!("holds {} bytes, and not the usual {}", actual.len(), expected.len());
    }
    let same = expected.iter().zip(actual).take_while(|(usual, byte)| usual == byte).count();
    let [expected, actual] = [expected, actual]
        .map(|bytes| bytes[same..].split_at(QUOTED_BYTES.min(bytes.len() - same)).0.escape_ascii());
    format!("has \"{actual}\" at byte {same}, in place of \"{expected}\"")
}

/// Whether a restart has done all that it ever would.
fn has_finished(Case { stage, baseline, history, ran, .. }: &Case) -> bool {
    if ran.overran || !ran.ended_well() {
        return false;
    }
    let Some(closing) = ran.closing().filter(|_| baseline.is_endless) else { return true };
    // One that polls for ever is stopped at some point. By then it must have long left its files alone, and
    // cannot be waiting for a lock of its last life to grow stale.
    let steps = ran.trace.steps.partition_point(|step| step.events <= closing);
    let is_quiet =
        ran.trace.steps[steps / 2..steps].windows(2).all(|pair| pair[0].position == pair[1].position);
    is_quiet && baseline.temporary.keys().all(|path| stage.stat(&history.disk, 0, path).is_none())
}

fn tally(text: &str) -> HashMap<&str, usize> {
    text.lines().fold(HashMap::new(), |mut counts, line| {
        *counts.entry(line).or_default() += 1;
        counts
    })
}

/// A line still counts if the torn end of another is stuck to its front.
fn first_lost<'a>(expected: &'a str, actual: &str) -> Option<&'a str> {
    let (usual, counts) = (tally(expected), tally(actual));
    let strange: Vec<_> = actual.lines().filter(|line| !usual.contains_key(line)).collect();
    expected
        .lines()
        .find(|line| !counts.contains_key(line) && !strange.iter().any(|strange| strange.ends_with(line)))
}

fn first_repeated<'a>(expected: &'a str, actual: &str) -> Option<&'a str> {
    let (usual, counts) = (tally(expected), tally(actual));
    expected.lines().find(|line| counts.get(line) > usual.get(line))
}

fn clipped(line: &str) -> Cow<'_, str> {
    crate::clipped(line, QUOTED_LINE_BYTES)
}

/// One recovery and an interrupted one must recover the same state.
pub(super) fn dumps(Case { history, act, ran, .. }: &Case) -> Option<Suspect> {
    let expected = history.undisturbed_dump.as_ref().filter(|_| act.faults.is_empty())?;
    let actual = ran.output(Stream::Stdout);
    (actual != *expected).then(|| {
        let [expected, actual] = [&expected[..], &actual].map(String::from_utf8_lossy);
        let detail = first_lost(&expected, &actual).map(|line| format!(": it lacks {:?}", clipped(line))).unwrap_or_default();
        let message = format!("A recovery that was interrupted and run again dumps another state than one that was left alone{detail}.");
        Suspect::new(Kind::Diverged, "recovery", message, RELEASE_LAST)
    })
}
