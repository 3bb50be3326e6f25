//! What to try next: every single fault first, then combinations, those after something new before the rest.

use std::collections::VecDeque;
use std::sync::Arc;

use super::crashes::{Crash, Crashes};
use super::novelty::{self, Behaviours, States};
use super::oracle::{Judge, Judged, Standing, Suspect};
use super::points::{Points, first_free_step};
use super::ran::Ran;
use super::stage::Stage;
use super::story::{Act, History, Injection, Story};
use super::{Options, Shard};
use crate::Error;
use crate::record::{Kind, Stream};
use crate::scenario::fuzz::Family;

/// How many stories wait to be taken further, of those that showed something new and of the rest.
const MAX_WAITING: usize = 8192;
/// How many acts are being swept at once.
const MAX_SWEEPS: usize = 16;
/// Once all else is tried, sampled power losses are swept again with this much more effort, up to a limit.
const MORE_EFFORT: u64 = 4;
const MAX_EFFORT: u64 = 64;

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
    sweep: Option<Box<Sweep>>,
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

/// One more fault at each point of an act.
struct Sweep {
    history: Arc<History>,
    act: Act,
    ran: Arc<Ran>,
    faults: std::iter::Enumerate<std::vec::IntoIter<Injection>>,
    crashes: Crashes,
    /// Crashes and the other faults take turns.
    crash_next: bool,
}

impl Sweep {
    fn new(
        judge: &Judge,
        history: History,
        act: &Act,
        ran: Arc<Ran>,
        effort: u64,
        brute_force: bool,
    ) -> Self {
        let Judge { stage, baseline, .. } = *judge;
        let points = Points { stage, baseline, ran: &ran, from: first_free_step(act, &ran), brute_force };
        // After a kill, a power loss may rightly take what one recovery could still read.
        let may_lose_power = stage.tries(Family::Power) && (!act.dump || history.story.has(Family::Power));
        let faults = if act.dump || effort > 1 { Vec::new() } else { points.faults() };
        let crashes = Crashes::new(&points, act, may_lose_power, effort);
        Self {
            history: Arc::new(history),
            act: act.clone(),
            faults: faults.into_iter().enumerate(),
            crashes,
            crash_next: true,
            ran,
        }
    }

    fn next(&mut self, stage: &Stage, seen: &mut Seen) -> Option<Task> {
        // Shards divide the faults that begin a story. Each then follows its own to any depth.
        let shard = if self.history.story.depth() == 0 && self.act.faults.is_empty() {
            seen.shard
        } else {
            Shard::default()
        };
        self.crash_next ^= true;
        match self.crash_next {
            true => self.next_fault(shard).or_else(|| self.next_crash(stage, seen, shard)),
            false => self.next_crash(stage, seen, shard).or_else(|| self.next_fault(shard)),
        }
    }

    fn next_fault(&mut self, shard: Shard) -> Option<Task> {
        let (_, fault) = self.faults.find(|(index, _)| shard.owns(*index as u64))?;
        Some(self.play(fault))
    }

    fn play(&self, fault: Injection) -> Task {
        Task::Play { history: self.history.clone(), act: self.act.with(fault), verify: false }
    }

    fn next_crash(&mut self, stage: &Stage, seen: &mut Seen, shard: Shard) -> Option<Task> {
        loop {
            let Crash { fault, step, cause, disk } = self.crashes.next(&self.ran)?;
            seen.crashes += 1;
            if seen.brute_force {
                return Some(self.play(fault));
            }
            let mut history =
                stage.after_part(&self.history, self.act.with(fault), &self.ran, Some((step, cause)), disk);
            history.undisturbed_dump = self.act.dump.then(|| self.ran.output(Stream::Stdout).into());
            let state = history.state(stage.has_verifier());
            if shard.owns(state) && seen.is_new(state) {
                return Some(Task::Play {
                    history: Arc::new(history),
                    act: Act { faults: Vec::new(), dump: self.act.dump },
                    verify: true,
                });
            }
        }
    }
}

pub(super) struct Seen {
    shard: Shard,
    brute_force: bool,
    states: States,
    /// Distinct states that were restarted on.
    pub(super) distinct: u64,
    /// Kills and power losses that were read off a log.
    pub(super) crashes: u64,
}

impl Seen {
    fn is_new(&mut self, state: u64) -> bool {
        let is_new = self.states.insert(state) || self.brute_force;
        self.distinct += u64::from(is_new);
        is_new
    }
}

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
    /// Stories were dropped for lack of room.
    has_dropped: bool,
}

impl<'a> Search<'a> {
    pub(super) fn new(judge: &Judge<'a>, options: &Options) -> Self {
        let (beginning, calm) = (History::beginning(judge.stage.seed_disk().clone()), Act::default());
        let Options { shard, brute_force, .. } = *options;
        // A guest's second life has files to lose that its first did not.
        let second_life = Story(vec![calm.clone(), calm.clone()]);
        let changes_files = judge.baseline.restart.files().iter().any(|(_, file)| file.changed);
        Self {
            stage: judge.stage,
            seen: Seen { shard, brute_force, states: States::new(), distinct: 0, crashes: 0 },
            behaviours: Behaviours::new(),
            singles: Some(Box::new(Sweep::new(
                judge,
                beginning,
                &calm,
                judge.baseline.ran.clone(),
                1,
                brute_force,
            ))),
            singles_in_flight: 0,
            is_sampled: false,
            effort: 1,
            restarts: VecDeque::new(),
            sweeps: VecDeque::new(),
            expanding: 0,
            promising: changes_files.then_some(second_life).into_iter().collect(),
            ordinary: VecDeque::new(),
            has_dropped: false,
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
        self.has_swept() && is_empty && !self.has_dropped && !self.is_sampled
    }

    /// The next job, if there is one until more results are in. `is_idle` says that none is awaited.
    pub(super) fn next(&mut self, is_idle: bool) -> Option<Job> {
        if let Some(job) = self.restarts.pop_front() {
            return Some(job);
        }
        if let Some(singles) = &mut self.singles {
            let task = singles.next(self.stage, &mut self.seen);
            self.is_sampled = singles.crashes.is_partial;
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
        if queue.len() < MAX_WAITING { queue.push_back(story) } else { self.has_dropped = true }
    }
}

impl super::Kind {
    fn spoils_the_disk(self) -> bool {
        !matches!(self, Self::Hang | Self::Trap | Self::LostWork)
    }
}
