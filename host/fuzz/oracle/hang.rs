//! `hang`: a drain outlasts its deadline, or guests wait on each other for ever.

use std::time::Duration;

use super::{Case, Kind, Suspect};
use crate::record::{self, Cause, Deadline, Ending, LockState, SocketState, Thing};
use crate::scenario::{Fault, Stimulus};

const STOP_WAITING: &str = "Wait for the signal along with everything else, remember that it came, take no new work after it, \
    close idle connections, and give all of cleanup one deadline that is shorter than the grace period.";
const ORDER_LOCKS: &str = "Take locks in one order everywhere, or put a time limit on each wait.";

pub(super) fn judge(case: &Case) -> Option<Suspect> {
    outlasted(case).or_else(|| deadlocked(case))
}

fn outlasted(Case { ran, .. }: &Case) -> Option<Suspect> {
    let thawed = ran.events.iter().filter_map(|event| match event.kind {
        record::Kind::Fault { fault: Stimulus::Fault(Fault::Freeze(span)) } => Some(event.at + span.0),
        _ => None,
    });
    let thawed = thawed.max().unwrap_or(Duration::ZERO);
    ran.events.iter().find_map(|event| {
        let (record::Kind::Ended(ending), Some(guest)) = (&event.kind, &event.guest) else { return None };
        let (Cause::Deadline { deadline }, Some(drain)) = (&ending.cause, ending.drain) else { return None };
        // Time in which it, or one that it may be waiting for, was frozen is not its own.
        (event.at.saturating_sub(drain.time) >= thawed).then(|| {
            let message = match deadline {
                Deadline::Grace | Deadline::Fuel => {
                    format!("{guest} was told to stop, and was still running at its deadline.")
                }
                _ => format!("{guest} was told to stop, and never ended."),
            };
            Suspect::new(Kind::Hang, guest, message, STOP_WAITING).of(guest)
        })
    })
}

/// Guests that have gone quiet are normally idle. Not so if every one is waiting for another.
fn deadlocked(Case { ran, stage, .. }: &Case) -> Option<Suspect> {
    let closing = ran
        .closing()
        .filter(|closing| matches!(ran.events[*closing].kind, record::Kind::Closing { idle: true }))?;
    let stuck: Vec<_> =
        ran.endings().filter(|(guest, _)| ran.stops(guest).any(|stop| stop > closing)).collect();
    let waits_for = |ending: &Ending, is: fn(&Thing) -> bool| {
        let mut blockers = ending.snapshot.open.iter().filter(|handle| handle.blocking).peekable();
        blockers.peek().is_some() && blockers.all(|handle| is(&handle.thing))
    };
    let is_lock = |thing: &Thing| matches!(thing, Thing::Lock { state: LockState::Waiting { .. }, .. });
    let is_connection = |thing: &Thing| matches!(thing, Thing::Socket { state: SocketState::Connected, .. });

    // Those that hear the closing stop give up their waits, but a cycle that was never broken still shows.
    let cycle = ran.events[..closing].iter().rev().find_map(|event| match &event.kind {
        record::Kind::LockCycle { .. } => Some(true),
        record::Kind::LockGranted { .. }
        | record::Kind::LockReleased { .. }
        | record::Kind::LockAbandoned { .. }
        | record::Kind::Ended(_) => Some(false),
        _ => None,
    });
    let has_peers = !stage.scenario.clients.is_empty() || !stage.scenario.servers.is_empty();
    let all_wait = |is| !stuck.is_empty() && stuck.iter().all(|(_, ending)| waits_for(ending, is));
    let is_deadlock = cycle == Some(true)
        || all_wait(is_lock)
        || (stuck.len() > 1 && !has_peers && all_wait(is_connection));
    is_deadlock.then(|| {
        let guests: Vec<_> = stuck.iter().map(|(guest, _)| guest.to_string()).collect();
        Suspect::new(
            Kind::Hang,
            "deadlock",
            format!("{} waited on each other for ever.", guests.join(" and ")),
            ORDER_LOCKS,
        )
    })
}
