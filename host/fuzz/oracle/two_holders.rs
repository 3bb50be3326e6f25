//! `two-holders`: two live guests hold one lock file, or one removes another's.

use std::ops::Range;
use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::lifecycle::GuestId;
use crate::record::{self, Release};
use crate::sim::trace::FileAction;

const CURE: &str = "Use the `locks` interface, which frees a lock when its holder dies. With a lock file, create it exclusively, remove it \
    only if it is your own, and never break it for its age.";

pub(super) fn judge(case: &Case) -> Vec<Suspect> {
    case.stage.settings().lock.iter().filter_map(|lock| judge_lock(case, lock)).collect()
}

fn judge_lock(case: &Case, lock: &str) -> Option<Suspect> {
    let Case { stage, ran, .. } = case;
    let (seeded, steps) = (stage.main.seeded(), &ran.trace.steps);
    let place = (0..stage.scenario.guests.len()).find_map(|guest| seeded.locate(guest, lock))?;
    let is_lock = |guest, path: &Arc<str>| seeded.locate(guest, path) == Some(place);

    // Who took it, and at which step.
    let mut holder: Option<(GuestId, usize)> = None;
    for used in &ran.trace.files {
        let guest = steps[used.step].guest;
        let takes = match &used.action {
            FileAction::Renamed { to, .. } if is_lock(guest, to) => true,
            _ if !is_lock(guest, &used.path) => continue,
            FileAction::Made | FileAction::OpenedToWrite { size: 0, .. } => true,
            FileAction::Removed | FileAction::Renamed { .. } => false,
            _ => continue,
        };
        if let Some((other, since)) = holder
            && other != guest
            && !let_go(case, other, since..used.step, |path| is_lock(other, path))
        {
            let [guest, other] = [guest, other].map(|guest| stage.scenario.guests[guest].name());
            let message = format!(
                "{guest} {} {lock} while {other} held it and was alive.",
                if takes { "took" } else { "removed" }
            );
            return Some(Suspect::new(Kind::TwoHolders, lock, message, CURE).at(&lock.into()));
        }
        holder = takes.then_some((guest, used.step));
    }
    None
}

/// Whether a guest that took a lock file at the first of these steps had given it up by the last, though
/// the file stayed. It may have ended, failed to remove the file, or released a lock of the host's that it
/// held when it took the file and that the file only shows.
fn let_go(
    Case { stage, ran, .. }: &Case,
    holder: GuestId,
    steps: Range<usize>,
    is_lock: impl Fn(&Arc<str>) -> bool,
) -> bool {
    let [taken, now] = [steps.start, steps.end].map(|step| ran.trace.steps[step].events);
    let name = stage.scenario.guests[holder].name();
    let was_held = |name: &Arc<str>, token: u64| {
        let grant = record::Kind::LockGranted { name: name.clone(), token };
        ran.events[..taken].iter().any(|event| event.kind == grant)
    };
    let has_ended = ran.trace.steps[steps].iter().any(|step| step.guest == holder && step.call.is_none());
    has_ended
        || ran.events_of(&name).filter(|(index, _)| (taken..now).contains(index)).any(
            |(_, kind)| match kind {
                record::Kind::IoFailed { operation, path, .. } => operation == "remove" && is_lock(path),
                record::Kind::LockReleased { name, token, reason: Release::Dropped } => {
                    was_held(name, *token)
                }
                _ => false,
            },
        )
}
