//! What to try next: every single fault first, then combinations, those after something new before the rest.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Options;
use super::novelty::{Behaviours, hash};
use super::oracle::{Judge, Standing};
use super::stage::Stage;
use super::story::{Act, History, Story};
use super::sweep::{Seen, Sweep};
use super::task::{Done, Job, Task};
use crate::scenario::fuzz::Family;

/// How many stories wait to be taken further, of those that showed something new and of the rest.
const MAX_WAITING: usize = 8192;
/// How many acts are being swept at once.
const MAX_SWEEPS: usize = 16;
/// Once all else is tried, sampled power losses are swept again with this much more effort, up to a limit.
const MORE_EFFORT: u64 = 4;
const MAX_EFFORT: u64 = 64;

pub(super) struct Search<'a> {
    stage: &'a Stage,
    pub(super) seen: Seen,
    behaviours: Behaviours,
    /// The baseline's own sweep, until it is exhausted.
    singles: Option<Box<Sweep>>,
    singles_in_flight: u64,
    /// Whether the baseline's power losses have so far had more outcomes than were tried.
    pub(super) is_sampled: bool,
    effort: u64,
    restarts: VecDeque<Job>,
    sweeps: VecDeque<Box<Sweep>>,
    expanding: usize,
    promising: VecDeque<Story>,
    ordinary: VecDeque<Story>,
    /// How many stories were dropped for lack of room, in all and before this pass began.
    dropped: u64,
    dropped_earlier: u64,
}

impl<'a> Search<'a> {
    pub(super) fn new(judge: &Judge<'a>, options: &Options) -> Self {
        let (beginning, calm) = (History::beginning(judge.stage.seed_disk().clone()), Act::default());
        // A guest's second life has files to lose that its first did not.
        let second_life = Story(vec![calm.clone(), calm.clone()]);
        let changes_files = judge.baseline.restart.files().iter().any(|(_, file)| file.changed);
        Self {
            stage: judge.stage,
            seen: Seen::new(options),
            behaviours: Behaviours::new(),
            singles: Some(Box::new(Sweep::new(
                judge,
                beginning,
                &calm,
                judge.baseline.ran.clone(),
                1,
                options.brute_force,
            ))),
            singles_in_flight: 0,
            is_sampled: false,
            effort: 1,
            restarts: VecDeque::new(),
            sweeps: VecDeque::new(),
            expanding: 0,
            promising: changes_files.then_some(second_life).into_iter().collect(),
            ordinary: VecDeque::new(),
            dropped: 0,
            dropped_earlier: 0,
        }
    }

    /// Whether every single fault has been tried, and each disk that one left restarted on.
    pub(super) fn has_swept(&self) -> bool {
        self.singles.is_none() && self.singles_in_flight == 0
    }

    pub(super) fn is_exhausted(&self) -> bool {
        let is_empty = self.restarts.is_empty()
            && self.sweeps.is_empty()
            && self.promising.is_empty()
            && self.ordinary.is_empty();
        self.has_swept() && is_empty && self.dropped == 0 && !self.is_sampled
    }

    /// The next job, if there is one until more results are in. `is_idle` says that none is awaited.
    pub(super) fn next(&mut self, is_idle: bool) -> Option<Job> {
        if let Some(job) = self.restarts.pop_front() {
            return Some(job);
        }
        if let Some(singles) = &mut self.singles {
            let task = singles.next(self.stage, &mut self.seen);
            self.is_sampled = singles.is_sampled();
            self.singles.take_if(|_| task.is_none());
            if let Some(task) = task {
                self.singles_in_flight += 1;
                return Some(Job { task, is_single: true });
            }
        }
        loop {
            if self.sweeps.len() + self.expanding < MAX_SWEEPS
                && let Some(story) = self.promising.pop_front().or_else(|| self.ordinary.pop_front())
            {
                return Some(self.expand(story, 1));
            }
            let Some(mut sweep) = self.sweeps.pop_front() else { break };
            if let Some(task) = sweep.next(self.stage, &mut self.seen) {
                self.sweeps.push_back(sweep);
                return Some(Job { task, is_single: false });
            }
        }
        if is_idle && self.dropped > self.dropped_earlier {
            // Another pass keeps other stories.
            self.dropped_earlier = self.dropped;
            return Some(self.expand(Story(vec![Act::default()]), 1));
        }
        (is_idle && self.is_sampled && self.effort < MAX_EFFORT).then(|| {
            self.effort *= MORE_EFFORT;
            self.expand(Story(vec![Act::default()]), self.effort)
        })
    }

    fn expand(&mut self, story: Story, effort: u64) -> Job {
        self.expanding += 1;
        Job { task: Task::Expand { story, effort }, is_single: false }
    }

    /// Takes in a job's result. What is left of `done` is the caller's to drop.
    pub(super) fn absorb(&mut self, job: &Job, done: &mut Done) {
        self.singles_in_flight -= u64::from(job.is_single);
        self.expanding -= usize::from(matches!(job.task, Task::Expand { .. }));
        self.sweeps.extend(done.sweep.take());
        let (Task::Play { history: before, act, .. }, Some((after, state, features))) =
            (&job.task, &done.played)
        else {
            return;
        };
        // Whatever follows a failure is most likely the same bug again.
        if done.suspects.iter().any(|(_, suspect)| {
            suspect.bug.standing == Standing::Failure
                && suspect.needs.is_none()
                && suspect.bug.kind.spoils_the_disk()
        }) {
            return;
        }

        let has_room = after.story.depth() < self.stage.settings().depth;
        if has_room && !act.dump && !act.has(Family::Power) {
            let is_promising = self.behaviours.insert(features);
            self.wait(after.story.clone(), is_promising);
        }
        let is_first_restart =
            act.faults.is_empty() && before.story.0.last().is_some_and(|last| !last.faults.is_empty());
        if has_room && is_first_restart && !act.dump && self.stage.settings().dump.is_some() {
            self.wait(before.story.then(Act { faults: Vec::new(), dump: true }), true);
        }
        // A recovery can spoil what only the next one reads, so with room for combinations there is a next one.
        let is_restarted = !act.faults.is_empty() || (has_room && is_first_restart && !act.dump);
        if is_restarted
            && self.seen.is_new(*state)
            && let Some((after, ..)) = done.played.take()
        {
            let is_single = job.is_single && !act.faults.is_empty();
            self.singles_in_flight += u64::from(is_single);
            let task = Task::Play {
                history: Arc::new(after),
                act: Act { faults: Vec::new(), dump: act.dump },
                verify: false,
            };
            self.restarts.push_back(Job { task, is_single });
        }
    }

    fn wait(&mut self, story: Story, is_promising: bool) {
        let queue = if is_promising { &mut self.promising } else { &mut self.ordinary };
        if queue.len() < MAX_WAITING {
            queue.push_back(story);
        } else {
            self.dropped += 1;
            queue[hash(self.dropped) as usize % MAX_WAITING] = story;
        }
    }
}

impl super::Kind {
    fn spoils_the_disk(self) -> bool {
        !matches!(self, Self::Hang | Self::Trap | Self::LostWork)
    }
}
