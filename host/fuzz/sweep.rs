//! One more fault at each point of an act, leaving out those that lead where another has led.

use std::sync::Arc;

use super::crashes::{Crash, Crashes};
use super::novelty::States;
use super::oracle::Judge;
use super::points::{Points, first_free_step};
use super::ran::Ran;
use super::stage::Stage;
use super::story::{Act, History, Injection};
use super::task::Task;
use super::{Options, Shard};
use crate::record::Stream;
use crate::scenario::fuzz::Family;

pub(super) struct Sweep {
    history: Arc<History>,
    act: Act,
    ran: Arc<Ran>,
    faults: std::iter::Enumerate<std::vec::IntoIter<Injection>>,
    crashes: Crashes,
    /// Crashes and the other faults take turns.
    crash_next: bool,
}

impl Sweep {
    pub(super) fn new(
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

    /// Whether some power loss has so far had more outcomes than were tried.
    pub(super) fn is_sampled(&self) -> bool {
        self.crashes.is_partial
    }

    pub(super) fn next(&mut self, stage: &Stage, seen: &mut Seen) -> Option<Task> {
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

/// What all sweeps share, so that none repeats the restarts of another.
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
    pub(super) fn new(&Options { shard, brute_force, .. }: &Options) -> Self {
        Self { shard, brute_force, states: States::new(), distinct: 0, crashes: 0 }
    }

    pub(super) fn is_new(&mut self, state: u64) -> bool {
        let is_new = self.states.insert(state) || self.brute_force;
        self.distinct += u64::from(is_new);
        is_new
    }
}
