//! `torn-file`: a file that is only ever replaced whole holds a part of a version, or has vanished.

use std::sync::Arc;

use super::{Case, Kind, Suspect, without_numbers};
use crate::fuzz::baseline::Outcome;
use crate::fuzz::files::Biography;
use crate::record::Cause;
use crate::scenario::fuzz::Family;

const WRITE_ASIDE: &str = "Write the new version under another name, sync it, and rename it over the old one. If the guest checks the file and can do without it, allow it with --allow torn-file:PATH.";
const SYNC_FIRST: &str = "Check every write and sync the new file before renaming it. Otherwise the rename can reach the disk without the data.";
const START_AFRESH: &str = "Do not resume a file whose sync failed. It reads back whole, but the data never reaches the disk. Remove it when the sync fails.";
const RENAME_OVER: &str = "Rename the new version straight over the old one, with no removal in between. If the guest recovers from a backup, allow it with --allow torn-file:PATH.";

/// Judges the disk that a restart was given. `explained` says that the restart already has a finding.
pub(super) fn judge(case: &Case, explained: bool) -> Vec<Suspect> {
    // A lock holds no data, and one that is torn either stops a restart or does no harm.
    let is_lock = |path: &str| case.stage.settings().lock.iter().any(|lock| lock == path);
    let candidates =
        case.baseline.results.iter().filter(|(path, usual)| usual.must_be_whole && !is_lock(path));
    candidates.filter_map(|(path, usual)| torn(case, path, usual, explained)).collect()
}

/// Whether a restart that fails can be put down to this file. An allowed one is meant to do no harm, so excuses nothing.
pub(super) fn would_stop_a_restart(Case { stage, baseline, .. }: &Case, file: &Suspect) -> bool {
    let is_read = |path| baseline.restart.files().get(path).is_some_and(|file| file.read_first);
    file.path.as_deref().is_some_and(is_read) && !file.is_allowed(stage)
}

fn torn(
    Case { stage, baseline, history, ran, .. }: &Case,
    path: &Arc<str>,
    usual: &Outcome,
    explained: bool,
) -> Option<Suspect> {
    let [first, now] = [stage.seed_disk(), &history.disk].map(|disk| stage.contents(disk, usual.guest, path));
    let lives_of = |path| {
        let acts = history.pasts.iter().map(|past| &past.files).chain([baseline.ran.files()]);
        acts.filter_map(move |files| files.get(path))
    };
    let lives = || lives_of(&**path);
    // One life may complete a file, and a later one rename its folder.
    let staged =
        || lives().filter(|file| file.came_with_folder).filter_map(|file| file.renamed_from.as_deref());
    let is_version =
        |contents| lives().chain(staged().flat_map(lives_of)).any(|file| file.versions.contains(&contents));
    if now == first && now.is_some()
        || now.is_some_and(is_version)
        || !lives().chain(ran.files().get(path)).all(Biography::is_only_replaced_whole)
    {
        return None;
    }

    let (last, last_act) = (history.pasts.last()?, history.story.0.last()?);
    let happened = |when: fn(&Biography) -> Option<usize>| {
        last.files.get(path).and_then(when).is_some_and(|step| step < last.steps)
    };
    let was_there = first.is_some() || history.story.0.first().is_some_and(|act| act.faults.is_empty());
    let is_renamed = lives().any(|file| file.renamed_from.is_some());
    let has_old_gap = || {
        let mut sources = lives().filter_map(|file| file.renamed_from.as_deref());
        sources.any(|source| history.pasts.iter().rev().skip(1).any(|past| past.failed_to_sync(source)))
    };
    let (what, cure) = match now {
        None => {
            // A power loss may take what was never synced, and a guest that exits has chosen what to leave.
            let had_one = if history.story.has(Family::Power) {
                first.is_some()
            } else {
                was_there || happened(|file| file.first_completed)
            };
            let chose = matches!(last.cause, Cause::Exit { .. }) && !last_act.has_error();
            // A normal run retires an old generation, and no rename can put a folder over a full one.
            let has_to_go =
                stage.stat(baseline.restart.left(), usual.guest, path).is_none() || staged().next().is_some();
            (had_one && !chose && !has_to_go).then(|| ("has vanished".to_string(), RENAME_OVER))?
        }
        Some(_) => {
            // A first version that is cut short destroys nothing, and does no harm unless it is taken for whole.
            let is_read = ran.files().get(path).is_some_and(|file| file.read_first);
            let is_kept = !explained && stage.contents(ran.left(), usual.guest, path) == now;
            let matters =
                is_renamed || is_read && (was_there || happened(|file| file.first_rewritten) || is_kept);
            let what = matters.then(|| describe(&stage.read(&history.disk, usual.guest, path)))?;
            (
                format!(
                    "{what}, which is neither what it held at first nor any version that the guest completed"
                ),
                match (is_renamed, has_old_gap()) {
                    (true, true) => START_AFRESH,
                    (true, false) => SYNC_FIRST,
                    (false, _) => WRITE_ASIDE,
                },
            )
        }
    };
    Some(Suspect::new(Kind::TornFile, &without_numbers(path), format!("{path} {what}."), cure).at(path))
}

fn describe(contents: &[u8]) -> String {
    match contents.len() {
        0 => "is empty".into(),
        size if contents.iter().all(|byte| *byte == 0) => format!("holds {size} bytes of zeros"),
        size => format!("holds {size} bytes"),
    }
}
