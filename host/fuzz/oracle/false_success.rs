//! `false-success`: status 0, though work was lost, a server quit after an error, or a result is short.

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::is_answered_below;
use crate::record::{self, Cause, Stream};
use crate::scenario::fuzz::Family;

const TELL_OF_LOSS: &str =
    "Exit with a status other than 0 whenever work was dropped, so that whoever stopped the guest can tell.";
const TELL_OF_ERROR: &str =
    "Exit with a status other than 0 after a fatal error, so that a supervisor restarts the guest.";
const CHECK_WRITES: &str =
    "Check the result of every write, of the final flush and of the sync, and fail if any of them did.";
const CHECK_READS: &str = "Tell a read that failed from the end of the file, and fail. If the guest can do without what it read, allow it with --allow false-success:PATH.";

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
    let says_more = |stream| ran.output(stream).len() > baseline.ran.output(stream).len();
    // A log is no result where the guest's job is to serve, or to write another file and it warns of the gap.
    let may_skip_logs = || {
        !ran.ended_unasked()
            || (says_more(Stream::Stderr) && baseline.results.values().any(|result| !result.is_appended))
    };
    // A guest that says more than usual may be telling of an input that it skipped.
    let unheeded_read = ran.events.iter().find_map(|event| match &event.kind {
        record::Kind::IoFailed { operation, path, .. } if operation == "read" => Some(path),
        _ => None,
    });
    let unheeded_read = unheeded_read
        .filter(|_| ran.ended_unasked() && !says_more(Stream::Stderr) && !says_more(Stream::Stdout));
    ran.files()
        .iter()
        .filter(|(_, file)| file.write_failed || (file.changed && unheeded_read.is_some()))
        .find_map(|(path, file)| {
            let usual = baseline.results.get(path)?;
            if !usual.is_sequential || (usual.is_appended && may_skip_logs()) {
                return None;
            }
            let [size, usual_size] = [ran.left(), baseline.ran.left()]
                .map(|disk| stage.stat(disk, usual.guest, path).map(|stat| stat.size));
            let (size, usual_size) = size.zip(usual_size).filter(|(size, usual_size)| size < usual_size)?;
            let (failure, subject, cure) = match unheeded_read.filter(|_| !file.write_failed) {
                Some(input) => {
                    (format!("A read of {input} failed and left {path} with"), "short read", CHECK_READS)
                }
                None => (format!("A write to {path} failed and left"), "short result", CHECK_WRITES),
            };
            let message =
                format!("{failure} {size} of its {usual_size} bytes, yet the guest exited with status 0.");
            Some(Suspect::new(Kind::FalseSuccess, subject, message, cure).at(path))
        })
}
