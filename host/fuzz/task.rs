//! The work that any thread can do, and what comes of it.

use std::sync::Arc;

use super::novelty;
use super::oracle::{Judge, Judged, Suspect};
use super::story::{Act, History, Story};
use super::sweep::Sweep;
use crate::Error;
use crate::record::Kind;

pub(super) enum Task {
    /// Play an act. `verify` says that the verifier has yet to see the disk that it starts on.
    Play { history: Arc<History>, act: Act, verify: bool },
    /// Play a story again, to find the points of its last act.
    Expand { story: Story, effort: u64 },
}

/// A task, and whether the single-fault sweep is incomplete without it.
pub(super) struct Job {
    pub(super) task: Task,
    pub(super) is_single: bool,
}

#[derive(Default)]
pub(super) struct Done {
    pub(super) executions: u64,
    pub(super) suspects: Vec<(Story, Suspect)>,
    /// `checks.sometimes` that were reached, and whether each held.
    pub(super) sometimes: Vec<(String, bool)>,
    /// A budget cut something short, so the suspects have to be confirmed.
    pub(super) overran: bool,
    /// The history after an act, with its state and features.
    pub(super) played: Option<(History, u64, Vec<u16>)>,
    pub(super) sweep: Option<Box<Sweep>>,
}

impl Done {
    pub(super) fn of(judge: &Judge, Judged { ran, after, suspects, executions }: Judged) -> Self {
        let sometimes = ran.events.iter().filter_map(|event| match &event.kind {
            Kind::Check { name, always: false, held } => Some((name.clone(), *held)),
            _ => None,
        });
        let features = if after.story.depth() < judge.stage.settings().depth {
            novelty::features(&ran)
        } else {
            Vec::new()
        };
        let state = after.state(judge.stage.has_verifier());
        Self {
            executions,
            suspects: suspects.into_iter().map(|suspect| (after.story.clone(), suspect)).collect(),
            sometimes: sometimes.collect(),
            overran: after.overran,
            played: Some((after, state, features)),
            sweep: None,
        }
    }
}

impl Task {
    pub(super) fn run(&self, judge: &Judge, brute_force: bool) -> Result<Done, Error> {
        match self {
            Self::Play { history, act, verify } => {
                let mut early = Vec::new();
                let verified = if *verify { judge.verify(history, &mut early)? } else { 0 };
                let mut done = Done::of(judge, judge.play(history, act.clone())?);
                done.executions += verified;
                done.suspects.splice(..0, early.into_iter().map(|suspect| (history.story.clone(), suspect)));
                Ok(done)
            }
            Self::Expand { story, effort } => {
                let mut acts = judge.tell(story)?;
                let executions = acts.iter().map(|(_, judged)| judged.executions).sum();
                let sweep = acts.pop().zip(story.0.last()).map(|((history, judged), act)| {
                    Sweep::new(judge, history, act, judged.ran, *effort, brute_force)
                });
                Ok(Done { executions, sweep: sweep.map(Box::new), ..Done::default() })
            }
        }
    }
}
