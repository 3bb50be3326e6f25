//! `cannot-restart`: a restart fails to do what one after the baseline does.

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::{Ran, is_answered_below};
use crate::record::request::Outcome;
use crate::record::{self, Cause};
use crate::report::words;

const CURE: &str = "Expect to start on whatever a kill left. Use a lock that dies with its holder, build files and folders aside and rename \
    them into place, and repair or discard what is incomplete.";

pub(super) fn judge(Case { stage, baseline, history, ran, .. }: &Case) -> Option<Suspect> {
    let usually = |does: &dyn Fn(&Ran) -> bool| does(&baseline.ran) && does(&baseline.restart);
    let answered = |ran: &Ran| ran.requests().filter(|(_, request)| is_answered_below(request, 500)).count();
    let finishes = |ran: &Ran| ran.succeeded() && ran.ended_unasked();
    let ready =
        |ran: &Ran| ran.events.iter().filter(|event| matches!(event.kind, record::Kind::Ready)).count();
    let failed = |ran: &Ran| {
        ran.endings()
            .find(|(guest, ending)| ending.status != 0 && ran.stops(guest).next().is_none())
            .map(|(guest, ending)| (guest.clone(), ending.cause.clone()))
    };

    let usual_answers = answered(&baseline.ran).min(answered(&baseline.restart));
    // An endless workload gets as far as its closing lets it, so only the absence of all answers says anything.
    let due_answers = if baseline.is_endless { usual_answers.min(1) } else { usual_answers };
    let listens = |ran: &Ran| !ran.trace.ports.is_empty();
    // A guest that waits while it recovers is taken to be ready, so its clients call too early.
    let was_only_late = listens(ran)
        && ran
            .requests()
            .all(|(_, request)| request.outcome == Outcome::Refused || is_answered_below(request, 500));
    let what = match failed(ran) {
        Some((_, cause)) if usually(&|usual| failed(usual).is_none()) => ending(&cause),
        _ if usually(&finishes) && !finishes(ran) => "never finishes".into(),
        _ if answered(ran) < due_answers && !was_only_late => {
            format!("answers {} of its {usual_answers} requests", answered(ran))
        }
        _ if !finishes(ran) && usually(&|usual| ready(usual) > ready(ran)) => "never becomes ready".into(),
        _ if usually(&listens) && !listens(ran) && !baseline.is_endless => "never listens on its port".into(),
        _ => return None,
    };
    let in_the_way: Vec<_> = baseline
        .temporary
        .iter()
        .filter(|(path, file)| stage.stat(&history.disk, file.guest, path).is_some())
        .take(3)
        .collect();
    let found = match words::list(in_the_way.iter().map(|(path, _)| path)) {
        paths if paths.is_empty() => paths,
        paths => format!(" It found {paths} left behind."),
    };
    let suspect = Suspect::new(
        Kind::CannotRestart,
        "restart",
        format!("A restart with no fault {what}.{found}{}", ran.last_words()),
        CURE,
    );
    let path = in_the_way.first().map(|(path, _)| (*path).clone());
    Some(Suspect { path, culprit: failed(ran).map(|(guest, _)| guest), ..suspect })
}

fn ending(cause: &Cause) -> String {
    match cause {
        Cause::Trap(_) => "traps".into(),
        cause => format!("ends with status {}", cause.status()),
    }
}
