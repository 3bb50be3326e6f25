//! One bug, with the story that shows it.

use std::sync::Arc;

use super::Kind;
use super::oracle::{Bug, Judge, Standing};
use super::stage::Manner;
use super::story::{Act, History, Injection, Story};
use crate::record::{self, Event, Frame};
use crate::scenario::{Stimulus, Trigger};
use crate::sim::disk::Disk;
use crate::{Error, Signal};

/// A bug that a campaign found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What kind it is.
    pub kind: Kind,
    /// What went wrong.
    pub message: String,
    /// What usually puts it right.
    pub cure: &'static str,
    /// The file that it concerns, if any.
    pub path: Option<Arc<str>>,
    /// Whether the scenario allows it, so that it is no failure.
    pub allowed: bool,
    /// The faults that show it, in order. There are none if the baseline does.
    pub faults: Vec<Injected>,
    /// The events of its whole story, with each restart as a later life.
    pub events: Vec<Event>,
    /// The disk that its last fault left.
    pub disk: Disk,
    pub(crate) culprit: Option<Arc<str>>,
    pub(super) baseline_failed: bool,
    pub(super) subject: String,
    pub(super) story: Story,
}

/// One fault of a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Injected {
    /// The guest whose calls or time place it.
    pub guest: String,
    /// Which life it strikes, from 1.
    pub life: u32,
    /// What and when, as `--send` takes it.
    pub send: Trigger,
    /// Where the guest was, in its author's code.
    pub place: Option<Frame>,
}

impl Finding {
    /// Plays the story with full budgets and with stacks, and tells of the bug if it shows.
    pub(super) fn confirm(
        judge: &Judge,
        story: &Story,
        bug: &Bug,
        executions: &mut u64,
    ) -> Result<Option<Self>, Error> {
        let judge = &Judge { manner: Manner { backtraces: true, ..judge.baseline.generous() }, ..*judge };
        let acts = judge.tell(story)?;
        *executions += acts.iter().map(|(_, judged)| judged.executions).sum::<u64>();
        let Some(suspect) = acts.last().and_then(|(_, judged)| judged.shows(bug)) else { return Ok(None) };

        let (mut faults, mut events, mut disk) = (Vec::new(), Vec::new(), judge.stage.seed_disk());
        for (((history, judged), act), life) in acts.iter().zip(&story.0).zip(1..) {
            for (index, fault) in act.faults.iter().enumerate() {
                let guest = judge.stage.scenario.guests[fault.guest].name();
                faults.push(Injected {
                    place: place(judge, history, act, index, &guest)?,
                    guest,
                    life,
                    send: fault.send,
                });
                *executions += 1;
            }
            events.extend(judged.ran.events.iter().map(|event| event.later(history.elapsed, life)));
            if !act.faults.is_empty() || story.depth() == 0 {
                disk = &judged.after.disk;
            }
        }
        Ok(Some(Self {
            kind: bug.kind,
            message: suspect.message.clone(),
            cure: suspect.cure,
            path: suspect.path.clone(),
            allowed: bug.standing == Standing::Allowed,
            faults,
            events,
            disk: disk.clone(),
            culprit: suspect.culprit.clone(),
            baseline_failed: judge.baseline.ran.failed_unasked(),
            subject: bug.subject.clone(),
            story: story.clone(),
        }))
    }
}

/// Where the guest is when a fault strikes, found by killing it there instead.
fn place(
    judge: &Judge,
    history: &History,
    act: &Act,
    index: usize,
    guest: &str,
) -> Result<Option<Frame>, Error> {
    let Injection { guest: position, send } = act.faults[index];
    let kill = Injection::new(position, Stimulus::Signal(Signal::Kill), send.when);
    let act = Act { faults: [&act.faults[..index], &[kill]].concat(), dump: act.dump };
    let ran = judge.stage.play(history, &act, judge.manner)?;
    let killed = ran.endings().find(|(name, ending)| {
        ***name == *guest && ending.cause == record::Cause::Signal { signal: Signal::Kill }
    });
    Ok(killed.and_then(|(_, ending)| Frame::authors(&ending.snapshot.backtrace)).cloned())
}
