//! `check`: the user's own assertions.

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::Ran;
use crate::record;

const CURE: &str = "The rule is your own, so follow the story to where it was broken. Look first at what was still unflushed or unsynced at the \
    fault, and at what recovery makes of a partial write.";

pub(super) fn assertions(Case { ran, .. }: &Case) -> impl Iterator<Item = Suspect> {
    ran.events.iter().filter_map(|event| match (&event.kind, &event.guest) {
        (record::Kind::Check { name, always: true, held: false }, Some(guest)) => {
            Some(Suspect::new(Kind::Check, name, format!("{guest}'s check \"{name}\" was false."), CURE))
        }
        _ => None,
    })
}

pub(super) fn verifier(verifier: &Ran) -> Option<Suspect> {
    let failed_check =
        verifier.has(|kind| matches!(kind, record::Kind::Check { always: true, held: false, .. }));
    let what = match verifier.cause.status() {
        _ if !verifier.ended_unasked() => "never finished".into(),
        0 => failed_check.then(|| "failed a check".to_string())?,
        status => format!("failed with status {status}"),
    };
    Some(Suspect::new(
        Kind::Check,
        "verifier",
        format!("The verifier {what} on the disk that was left.{}", verifier.last_words()),
        CURE,
    ))
}
