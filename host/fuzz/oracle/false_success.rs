//! `false-success`: status 0, though work was lost, a server quit after an error, or a result is short.

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::is_answered_below;
use crate::record::{Cause, Stream};
use crate::scenario::fuzz::Family;

const TELL_OF_LOSS: &str =
    "Exit with a status other than 0 whenever work was dropped, so that whoever stopped the guest can tell.";
const TELL_OF_ERROR: &str =
    "Exit with a status other than 0 after a fatal error, so that a supervisor restarts the guest.";
const CHECK_WRITES: &str =
    "Check the result of every write, of the final flush and of the sync, and fail if any of them did.";

/// `lost` is what the `lost-work` oracle found in the same act.
pub(super) fn judge(case: &Case, lost: Option<&Suspect>) -> Option<Suspect> {
    lost.and_then(|lost| despite_loss(case, lost))
        .or_else(|| quit_unasked(case))
        .or_else(|| short_result(case))
}

fn despite_loss(Case { ran, .. }: &Case, lost: &Suspect) -> Option<Suspect> {
    let (guest, _) =
        ran.endings().find(|(guest, ending)| ***guest == lost.bug.subject && ending.status == 0)?;
    Some(Suspect::new(
        Kind::FalseSuccess,
        &format!("{guest} lost work"),
        format!("{} It still exited with status 0.", lost.message),
        TELL_OF_LOSS,
    ))
}

fn quit_unasked(Case { stage, baseline, act, ran, .. }: &Case) -> Option<Suspect> {
    let struck = act.faults.iter().filter(|fault| matches!(fault.family(), Family::Io | Family::Memory));
    struck.map(|fault| stage.scenario.guests[fault.guest].name()).find_map(|guest| {
        let is_server =
            [&*baseline.ran, &baseline.restart].iter().all(|usual| usual.stops(&guest).next().is_some());
        let quit =
            ran.endings().any(|(name, ending)| **name == guest && ending.cause == Cause::Exit { code: 0 });
        (is_server && quit && ran.stops(&guest).next().is_none()).then(|| {
            let message = format!(
                "{guest} runs until it is stopped, but after an error it quit by itself with status 0.{}",
                ran.last_words()
            );
            Suspect::new(Kind::FalseSuccess, &format!("{guest} quit"), message, TELL_OF_ERROR)
        })
    })
}

fn short_result(Case { stage, baseline, history, act, ran }: &Case) -> Option<Suspect> {
    // Only a run from the first disk, with nothing but errors to disturb it, is bound to write what the baseline did.
    let is_comparable = history.story.0.is_empty()
        && act.faults.iter().all(|fault| fault.family() == Family::Io)
        && baseline.ran.ended_unasked() == ran.ended_unasked()
        && !baseline.is_endless
        && stage.is_single();
    let told_a_client = ran.requests().any(|(_, request)| !is_answered_below(request, 400));
    if !(act.has(Family::Io) && is_comparable && ran.succeeded()) || told_a_client {
        return None;
    }
    // A log is no result where the guest's job is to serve, or to write another file and it warns of the gap.
    let may_skip_logs = || {
        let warned = ran.output(Stream::Stderr).len() > baseline.ran.output(Stream::Stderr).len();
        !ran.ended_unasked() || (warned && baseline.results.values().any(|result| !result.is_appended))
    };
    ran.files().iter().filter(|(_, file)| file.write_failed).find_map(|(path, _)| {
        let usual = baseline.results.get(path)?;
        if !usual.is_sequential || (usual.is_appended && may_skip_logs()) {
            return None;
        }
        let [size, usual_size] = [ran.left(), baseline.ran.left()].map(|disk| stage.stat(disk, usual.guest, path).map(|stat| stat.size));
        let (size, usual_size) = size.zip(usual_size).filter(|(size, usual_size)| size < usual_size)?;
        let message = format!("A write to {path} failed and left {size} of its {usual_size} bytes, yet the guest exited with status 0.");
        Some(Suspect::new(Kind::FalseSuccess, "short result", message, CHECK_WRITES).at(path))
    })
}
