//! `two-holders`: two live guests hold one lock file, or one removes another's.

use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::lifecycle::GuestId;
use crate::sim::trace::FileAction;

const CURE: &str = "Use the `locks` interface, which frees a lock when its holder dies. With a lock file, create it exclusively, remove it \
    only if it is your own, and never break it for its age.";

pub(super) fn judge(case: &Case) -> Vec<Suspect> {
    case.stage.settings().lock.iter().filter_map(|lock| judge_lock(case, lock)).collect()
}

fn judge_lock(Case { stage, ran, .. }: &Case, lock: &str) -> Option<Suspect> {
    let (seeded, steps) = (stage.main.seeded(), &ran.trace.steps);
    let place = (0..stage.scenario.guests.len()).find_map(|guest| seeded.locate(guest, lock))?;
    let is_lock = |guest, path: &Arc<str>| seeded.locate(guest, path) == Some(place);
    let mut ends = vec![usize::MAX; stage.scenario.guests.len()];
    steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.call.is_none())
        .for_each(|(index, step)| ends[step.guest] = index);

    let mut holder: Option<GuestId> = None;
    for used in &ran.trace.files {
        let guest = steps[used.step].guest;
        let takes = match &used.action {
            FileAction::Renamed { to, .. } if is_lock(guest, to) => true,
            _ if !is_lock(guest, &used.path) => continue,
            FileAction::Made | FileAction::OpenedToWrite { size: 0, .. } => true,
            FileAction::Removed | FileAction::Renamed { .. } => false,
            _ => continue,
        };
        if let Some(other) = holder.filter(|other| *other != guest && used.step < ends[*other]) {
            let [guest, other] = [guest, other].map(|guest| stage.scenario.guests[guest].name());
            let message = format!(
                "{guest} {} {lock} while {other} held it and was alive.",
                if takes { "took" } else { "removed" }
            );
            return Some(Suspect::new(Kind::TwoHolders, lock, message, CURE).at(&lock.into()));
        }
        holder = takes.then_some(guest);
    }
    None
}
