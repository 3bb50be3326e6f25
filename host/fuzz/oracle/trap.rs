//! `trap`: the guest traps after a signal, or with no fault at all, and no injected error excuses it.

use super::{Case, Kind, Suspect, without_numbers};
use crate::record::{self, Cause, Stream};

const CURE: &str = "Make stopping safe at any moment: note the request, act on it at a safe point, undo only what was built, \
    and run cleanup once however many signals come.";

pub(super) fn judge(Case { history, act, ran, .. }: &Case) -> Option<Suspect> {
    let is_baseline = history.story.0.is_empty() && act.faults.is_empty();
    let (guest, trap) =
        ran.endings().filter(|_| !act.has_error()).find_map(|(guest, ending)| match &ending.cause {
            Cause::Trap(trap)
                if is_baseline
                    || ran.events_of(guest).any(|(_, kind)| matches!(kind, record::Kind::Signal { .. })) =>
            {
                Some((guest, trap))
            }
            _ => None,
        })?;
    // Every Rust panic is the same trap, so its place is what tells one from another.
    let stderr = ran.output(Stream::Stderr);
    let stderr = String::from_utf8_lossy(&stderr);
    let place =
        stderr.rsplit_once("panicked at ").and_then(|(_, rest)| rest.lines().next()).map(crate::guest::label);
    let subject = format!("{guest} {}", place.unwrap_or_else(|| without_numbers(&trap.message)));
    let when = if is_baseline && ran.ended_unasked() { "with no fault" } else { "after a signal" };
    // Every panic and abort ends in `unreachable`, which tells nothing.
    let why =
        if trap.message.contains("unreachable") { String::new() } else { format!(": {}", trap.message) };
    Some(
        Suspect::new(Kind::Trap, &subject, format!("{guest} trapped {when}{why}.{}", ran.last_words()), CURE)
            .of(guest),
    )
}
