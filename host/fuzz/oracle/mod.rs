//! The oracles, one for each kind of finding. They see only acts' events, traces and disks.
//!
//! A false alarm costs more than a miss, so each says nothing unless it is sure.

mod cannot_restart;
mod check;
mod diverged;
mod false_success;
mod hang;
mod leftover;
mod lost_work;
mod not_durable;
mod torn_file;
mod trap;
mod two_holders;

use std::sync::Arc;

pub(super) use self::not_durable::{reports_success, written_late};
use super::Kind;
use super::baseline::Baseline;
use super::ran::Ran;
use super::stage::{Manner, Stage};
use super::story::{Act, History, Injection, Story};
use crate::Error;
use crate::record::Stream;

/// Something that an oracle holds to be wrong.
#[derive(Clone, Debug)]
pub(super) struct Suspect {
    pub(super) bug: Bug,
    /// What went wrong, in a sentence or two.
    pub(super) message: String,
    pub(super) cure: &'static str,
    pub(super) path: Option<Arc<str>>,
    /// The guest whose ending shows where it went wrong.
    pub(super) culprit: Option<Arc<str>>,
    /// A fault that has to be added to the last act for the harm to be done.
    pub(super) needs: Option<Injection>,
}

/// What makes two suspects the same bug.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Bug {
    pub(super) kind: Kind,
    pub(super) subject: String,
    pub(super) standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Failure,
    Allowed,
    /// Worth knowing, and no finding.
    Advice,
}

impl Suspect {
    fn new(kind: Kind, subject: &str, message: String, cure: &'static str) -> Self {
        Self {
            bug: Bug { kind, subject: subject.into(), standing: Standing::Failure },
            message,
            cure,
            path: None,
            culprit: None,
            needs: None,
        }
    }

    fn at(self, path: &Arc<str>) -> Self {
        Self { path: Some(path.clone()), ..self }
    }

    fn of(self, guest: &Arc<str>) -> Self {
        Self { culprit: Some(guest.clone()), ..self }
    }

    fn is_allowed(&self, stage: &Stage) -> bool {
        stage.settings().allow.iter().any(|allowance| allowance.covers(self.bug.kind, self.path.as_deref()))
    }

    fn into_advice(mut self) -> Self {
        self.bug.standing = Standing::Advice;
        self
    }
}

/// Text with each run of digits made one `#`, so that `part-7` and `part-12` are one bug.
fn without_numbers(text: &str) -> String {
    let mut characters: Vec<_> =
        text.chars().map(|character| if character.is_ascii_digit() { '#' } else { character }).collect();
    characters.dedup_by(|a, b| *a == '#' && *b == '#');
    characters.into_iter().collect()
}

/// One act, with all that it is judged against.
struct Case<'a> {
    stage: &'a Stage,
    baseline: &'a Baseline,
    history: &'a History,
    act: &'a Act,
    ran: &'a Ran,
}

/// Judges a restart with no fault, and leaves out what only follows from another of its suspects.
fn restart(case: &Case) -> Result<Vec<Suspect>, Error> {
    let mut failure = cannot_restart::judge(case);
    let mut diverged = diverged::files(case)?;
    let mut torn = torn_file::judge(case, failure.is_some() || !diverged.is_empty());
    diverged.retain(|result| torn.iter().all(|file| file.path != result.path));
    let left = if failure.is_none() { leftover::after_restart(case) } else { Vec::new() };
    if let Some(cause) = torn.iter_mut().find(|file| torn_file::would_stop_a_restart(case, file)) {
        cause.message.extend(failure.take().map(|failure| format!(" {}", failure.message)));
    }
    Ok(failure.into_iter().chain(diverged).chain(torn).chain(left).collect())
}

/// An act that has been played and judged.
pub(super) struct Judged {
    pub(super) ran: Arc<Ran>,
    pub(super) after: History,
    pub(super) suspects: Vec<Suspect>,
    pub(super) executions: u64,
}

impl Judged {
    /// The suspect that is this bug, if the harm was really done.
    pub(super) fn shows(&self, bug: &Bug) -> Option<&Suspect> {
        self.suspects.iter().find(|suspect| suspect.bug == *bug && suspect.needs.is_none())
    }
}

/// Plays acts and asks every oracle about them.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) stage: &'a Stage,
    pub(super) baseline: &'a Baseline,
    pub(super) manner: Manner,
}

impl Judge<'_> {
    pub(super) fn play(&self, history: &History, act: Act) -> Result<Judged, Error> {
        let ran = self.stage.play(history, &act, self.manner)?;
        let executions = ran.lives();
        self.judge(history, act, Arc::new(ran), executions)
    }

    pub(super) fn judge(
        &self,
        history: &History,
        act: Act,
        ran: Arc<Ran>,
        mut executions: u64,
    ) -> Result<Judged, Error> {
        let case = Case { stage: self.stage, baseline: self.baseline, history, act: &act, ran: &ran };
        let mut suspects = Vec::new();
        suspects.extend(check::assertions(&case));
        if act.dump {
            suspects.extend(diverged::dumps(&case));
        } else {
            suspects.extend(hang::judge(&case));
            suspects.extend(trap::judge(&case));
            let lost = lost_work::judge(&case);
            suspects.extend(false_success::judge(&case, lost.as_ref()));
            suspects.extend(lost);
            suspects.extend(leftover::after_signal(&case));
            suspects.extend(not_durable::judge(&case));
            let clashes = two_holders::judge(&case);
            // Guests that trample on each other can fail in any other way too.
            if act.faults.is_empty() && history.story.depth() > 0 && clashes.is_empty() {
                suspects.extend(restart(&case)?);
            }
            suspects.extend(clashes);
        }

        let mut after = self.stage.after(history, act.clone(), &ran);
        if act.dump && !act.faults.is_empty() {
            let undisturbed =
                self.stage.play(history, &Act { faults: Vec::new(), dump: true }, self.manner)?;
            after.undisturbed_dump = Some(undisturbed.output(Stream::Stdout).into());
            executions += 1;
        }
        executions += self.verify(&after, &mut suspects)?;
        Ok(Judged { ran, after, suspects, executions })
    }

    /// Asks the verifier about the disk that `history` left, and marks the suspects that the user allows.
    /// Returns how many lives that took.
    pub(super) fn verify(&self, history: &History, suspects: &mut Vec<Suspect>) -> Result<u64, Error> {
        let verified = self.stage.verify(history, self.baseline.generous().closing)?;
        suspects.extend(verified.as_ref().and_then(check::verifier));
        for suspect in suspects {
            if suspect.bug.standing == Standing::Failure && suspect.is_allowed(self.stage) {
                suspect.bug.standing = Standing::Allowed;
            }
        }
        Ok(verified.is_some().into())
    }

    /// Plays a whole story, with the history before each act.
    pub(super) fn tell(&self, story: &Story) -> Result<Vec<(History, Judged)>, Error> {
        let mut history = History::beginning(self.stage.seed_disk().clone());
        let play = |act: &Act| {
            let judged = self.play(&history, act.clone())?;
            Ok((std::mem::replace(&mut history, judged.after.clone()), judged))
        };
        story.0.iter().map(play).collect()
    }
}
