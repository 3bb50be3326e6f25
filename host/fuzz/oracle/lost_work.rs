//! `lost-work`: TERM or INT loses a request that the guest had read, or a task.

use std::sync::Arc;

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::is_answered_below;
use crate::record::request::{self, Outcome};
use crate::record::{self, Cause, Ending};
use crate::scenario::fuzz::Family;

const LISTEN: &str = "Listen for both TERM and INT before taking any work. On either, stop taking more, finish what is in hand, and then exit.";
const DRAIN: &str = "On the signal, stop taking work, wait for all that is in hand, and only then close what it depends on and exit.";
/// A server that says this is turning work away, not losing it.
const SERVICE_UNAVAILABLE: u16 = 503;

pub(super) fn judge(case: &Case) -> Option<Suspect> {
    let Case { act, ran, .. } = case;
    if act.faults.iter().any(|fault| fault.family() != Family::Signal) {
        return None;
    }
    ran.endings().find_map(|(guest, ending)| {
        // A second signal may force an exit, the closing one is no fault, and a hang or trap is a finding of its own.
        let [stop] = ran.stops(guest).collect::<Vec<_>>()[..] else { return None };
        if ran.closing().is_some_and(|closing| closing < stop)
            || ran.killed().any(|killed| killed == &**guest)
            || !matches!(ending.cause, Cause::Exit { .. } | Cause::Signal { .. })
        {
            return None;
        }
        let record::Kind::Signal { signal, heard } = ran.events[stop].kind else { return None };
        // Nothing says which guest lost a request, so one that was killed may have.
        let request = lost_request(case, stop).filter(|_| ran.killed().next().is_none());
        let loss = request.or_else(|| lost_task(case, guest, ending, stop))?;
        let how = if heard {
            format!("On {signal}, {guest}")
        } else {
            format!("{guest} was not listening for {signal}, so it")
        };
        Some(Suspect::new(
            Kind::LostWork,
            guest,
            format!("{how} {loss}."),
            if heard { DRAIN } else { LISTEN },
        ))
    })
}

fn lost_request(Case { stage, baseline, act, ran, .. }: &Case, stop: usize) -> Option<String> {
    let usually = |request: &request::Ended| {
        baseline
            .ran
            .requests()
            .map(|(_, usual)| usual)
            .find(|usual| usual.client == request.client && usual.number == request.number)
    };
    ran.requests().filter(|(index, _)| *index > stop).find_map(|(_, request)| match request.outcome {
        // With several guests, the error may only say that another has gone.
        Outcome::Answered { status: Some(status @ 500..), .. }
            if status != SERVICE_UNAVAILABLE && stage.is_single() =>
        {
            usually(request)
                .filter(|usual| is_answered_below(usual, 500))
                .map(|_| format!("failed `{}` with {status}", request.label))
        }
        _ if request.is_lost()
            && (act.faults.is_empty() || usually(request).is_none_or(|usual| !usual.is_lost())) =>
        {
            Some(format!("never answered `{}`, which it had read", request.label))
        }
        _ => None,
    })
}

fn lost_task(
    Case { baseline, ran, .. }: &Case,
    guest: &Arc<str>,
    ending: &Ending,
    stop: usize,
) -> Option<String> {
    let dropped = |kind: &record::Kind, label: &str| matches!(kind, record::Kind::TaskLost(task) if task.label == label);
    let is_new = |label: &&String| {
        !baseline.ran.has(|kind| dropped(kind, label))
            && !ran.events[..stop]
                .iter()
                .any(|event| event.guest.as_ref() == Some(guest) && dropped(&event.kind, label))
    };
    ending.lost.iter().find(is_new).map(|label| format!("left the task \"{label}\" unfinished"))
}
