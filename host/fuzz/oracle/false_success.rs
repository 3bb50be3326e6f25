//! `false-success`: status 0, though work was lost, a server quit after an error, or a result is short.

use std::collections::HashSet;

use super::{Case, Kind, Suspect};
use crate::fuzz::ran::{Ran, is_answered_below};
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
        .or_else(|| claims_the_usual(case).then(|| short_write(case).or_else(|| short_read(case)))?)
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

/// Whether an act is bound to write what the baseline did: it succeeded on the first disk, with only errors to disturb it.
fn claims_the_usual(Case { stage, baseline, history, act, ran }: &Case) -> bool {
    history.story.0.is_empty()
        && act.has(Family::Io)
        && act.faults.iter().all(|fault| fault.family() == Family::Io)
        && baseline.ran.ended_unasked() == ran.ended_unasked()
        && !baseline.is_endless
        && stage.is_single()
        && ran.succeeded()
        && ran.requests().all(|(_, request)| is_answered_below(request, 400))
}

fn short_write(Case { stage, baseline, ran, .. }: &Case) -> Option<Suspect> {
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
        let [size, usual_size] = [ran.left(), baseline.ran.left()]
            .map(|disk| stage.stat(disk, usual.guest, path).map(|stat| stat.size));
        let (size, usual_size) = size.zip(usual_size).filter(|(size, usual_size)| size < usual_size)?;
        let message = format!(
            "A write to {path} failed and left {size} of its {usual_size} bytes, yet the guest exited with status 0."
        );
        Some(Suspect::new(Kind::FalseSuccess, "short result", message, CHECK_WRITES).at(path))
    })
}

/// A guest may skip an input and say so, anywhere. So all that may differ from the baseline is one result's end.
fn short_read(Case { stage, baseline, ran, .. }: &Case) -> Option<Suspect> {
    let input = ran.events.iter().find_map(|event| match &event.kind {
        record::Kind::IoFailed { operation, path, .. } if operation == "read" => Some(path),
        _ => None,
    })?;
    let disks = [baseline.ran.left(), ran.left()];
    let differing = ran.files().iter().filter(|(path, file)| {
        file.changed && stage.contents(disks[0], 0, path) != stage.contents(disks[1], 0, path)
    });
    let [(path, _)] = differing.collect::<Vec<_>>()[..] else { return None };
    let is_result = baseline.results.get(path).is_some_and(|usual| !usual.is_appended)
        && stage.stat(ran.left(), 0, path).is_some();
    let [usual, left] = disks.map(|disk| stage.read(disk, 0, path));
    (is_result && usual.starts_with(&left) && ran.ended_unasked() && !says_something_new(&baseline.ran, ran)).then(|| {
        let (size, usual_size) = (left.len(), usual.len());
        let message = format!(
            "A read of {input} failed and left {path} with {size} of its {usual_size} bytes, yet the guest exited with status 0."
        );
        Suspect::new(Kind::FalseSuccess, "short read", message, CHECK_READS).at(path)
    })
}

fn says_something_new(usual: &Ran, ran: &Ran) -> bool {
    [Stream::Stdout, Stream::Stderr].into_iter().any(|stream| {
        let [usual, said] = [usual, ran].map(|ran| String::from_utf8_lossy(&ran.output(stream)).into_owned());
        let usual: HashSet<_> = usual.lines().collect();
        said.lines().any(|line| !usual.contains(line))
    })
}
