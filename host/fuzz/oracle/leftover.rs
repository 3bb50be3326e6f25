//! `leftover`: a file that the baseline removes survives a signal, or a restart that succeeds.

use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::fuzz::baseline::{Baseline, Temporary};
use crate::fuzz::files::Biographies;
use crate::record::{self, Cause};
use crate::scenario::fuzz::{Family, is_under};

const LISTEN_FIRST: &str =
    "Listen for both TERM and INT before making the file, so that no signal can come in between.";
const CLEAN_UP: &str = "Remove it on the signal path too. Run every cleanup step even when an earlier one fails, and exit in one place, after them all. If it is kept on purpose, to resume from, allow it with --allow leftover:PATH.";
const REMOVE_ON_ERROR: &str =
    "Remove it when writing it fails. If the next run writes over it, allow it with --allow leftover:PATH.";
const CLEAR_AT_START: &str = "No cleanup runs after a kill or a power loss, so remove such files at start, or use a name that the next run writes over.";

pub(super) fn after_signal(Case { stage, baseline, act, ran, .. }: &Case) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    if baseline.temporary.is_empty()
        || act.has(Family::Kill)
        || act.has(Family::Power)
        || act.has(Family::Memory)
    {
        return suspects;
    }
    for &listener in &baseline.listeners {
        let guest = &stage.scenario.guests[listener].name();
        // A second signal may force an exit.
        let [stop] = ran.stops(guest).collect::<Vec<_>>()[..] else { continue };
        let record::Kind::Signal { signal, heard } = ran.events[stop].kind else { continue };
        let ended_in_order = ran.endings().any(|(name, ending)| {
            **name == **guest && matches!(ending.cause, Cause::Exit { .. } | Cause::Signal { .. })
        });
        let mut before_reading = ran
            .events_of(guest)
            .take_while(|(_, kind)| !matches!(kind, record::Kind::SignalRead { signal } if signal.is_stop()));
        if !ended_in_order
            || ran.killed().any(|killed| killed == guest)
            || before_reading.any(|(_, kind)| matches!(kind, record::Kind::IoFailed { .. }))
        {
            continue;
        }
        let made = ran
            .files()
            .iter()
            .filter(|(path, file)| file.maker == Some(listener) && baseline.temporary.contains_key(*path));
        let left = made.filter(|(path, _)| {
            stage.stat(ran.left(), listener, path).is_some() && !could_not_remove(baseline, ran.files(), path)
        });
        suspects.extend(left.map(|(path, file)| {
            let (why, cure) = match (heard, file.write_failed || file.sync_failed) {
                (false, _) => (", which it was not listening for just then", LISTEN_FIRST),
                (true, true) => (" and an error in writing it", REMOVE_ON_ERROR),
                (true, false) => ("", CLEAN_UP),
            };
            let message =
                format!("{guest} removes {path} in a normal run, but left it behind after {signal}{why}.");
            Suspect::new(Kind::Leftover, guest, message, cure).at(path)
        }));
    }
    suspects
}

pub(super) fn after_restart(Case { stage, baseline, history, ran, .. }: &Case) -> Vec<Suspect> {
    let survives = |path: &Arc<str>, guest| {
        [&history.disk, ran.left()].iter().all(|disk| stage.stat(disk, guest, path).is_some())
    };
    let left = baseline.temporary.iter().filter(|(path, file)| ran.succeeded() && survives(path, file.guest));
    let left = left
        .filter(|(path, _)| !history.pasts.iter().any(|past| could_not_remove(baseline, &past.files, path)));
    let suspect = |(path, file): (&Arc<str>, &Temporary)| {
        let guest = stage.scenario.guests[file.guest].name();
        let message = format!(
            "{guest} removes {path} in a normal run, but it was still there after a restart that succeeded."
        );
        let suspect = Suspect::new(Kind::Leftover, &guest, message, CLEAR_AT_START).at(path);
        if file.is_random { suspect.into_advice() } else { suspect }
    };
    left.map(suspect).collect()
}

/// An injected error struck its removal, or that of something in it or of its folder.
fn could_not_remove(baseline: &Baseline, files: &Biographies, path: &str) -> bool {
    // A temporary folder is removed as a whole, and that stops at its first error.
    let outermost = baseline.temporary.keys().find(|folder| is_under(path, folder));
    let path = outermost.map_or(path, |folder| folder);
    files
        .iter()
        .any(|(failed, file)| file.removal_failed && (is_under(failed, path) || is_under(path, failed)))
}
