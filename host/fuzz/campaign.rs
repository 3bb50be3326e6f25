//! Runs a search on several threads, with the same result as on one.
//!
//! Jobs are issued into a window of a fixed size, and their results taken in strictly in order. So
//! what the search does next never depends on which thread was quicker.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::baseline::Baseline;
use super::gaps::{self, Gap};
use super::map::Map;
use super::oracle::{Bug, Judge, Standing, Suspect};
use super::search::Search;
use super::shrink::shrink;
use super::stage::Stage;
use super::story::{Act, History, Story};
use super::summary::Report;
use super::task::{Done, Job};
use super::{Finding, Options, Phase, Progress};
use crate::{Error, lock};

const WINDOW: usize = 256;
/// A thread works this long between visits to the lock, for which quick jobs would otherwise queue.
const TURN: Duration = Duration::from_millis(1);
/// How much looser budgets get each time that they prove too tight.
const LOOSEN: u64 = 4;
/// Past this many, more findings and more names of checks add nothing.
const MAX_LISTED: usize = 100;

type Observer<'a> = &'a mut (dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send);

struct Campaign<'a> {
    stage: &'a Stage,
    baseline: &'a Baseline,
    options: &'a Options,
    observer: Observer<'a>,
    began: Instant,
    search: Search<'a>,
    slack: u64,
    /// Jobs that no thread has taken, with their numbers and the slack that they were issued under.
    unclaimed: VecDeque<(u64, Job, u64)>,
    /// The results of jobs from number `absorbed` on.
    window: VecDeque<Option<(Job, Result<Done, Error>)>>,
    absorbed: u64,
    idle_threads: usize,
    executions: u64,
    known: BTreeSet<Bug>,
    findings: Vec<Finding>,
    map: Map,
    advice: Vec<String>,
    sometimes: BTreeMap<String, bool>,
    /// The suspect that it was halted at.
    unconfirmed: Option<Gap>,
    end: Option<Result<(), Error>>,
}

pub(super) fn run(stage: &Stage, options: &Options, observer: Observer<'_>) -> Result<Report, Error> {
    let began = Instant::now();
    let flow = observer(Progress { executions: 0, phase: Phase::Baseline, findings: &[] });
    let baseline = &match flow.is_continue().then(|| Baseline::learn(stage)) {
        None | Some(Err(Error::Halted)) => return Ok(Report::without_baseline(began.elapsed())),
        Some(learned) => learned?,
    };
    let judge = Judge { stage, baseline, manner: baseline.tight(1) };
    let mut campaign = Campaign {
        stage,
        baseline,
        options,
        observer,
        began,
        search: Search::new(&judge, options),
        slack: 1,
        unclaimed: VecDeque::new(),
        window: VecDeque::new(),
        absorbed: 0,
        idle_threads: 0,
        executions: 0,
        known: BTreeSet::new(),
        findings: Vec::new(),
        map: Map::default(),
        advice: Vec::new(),
        sometimes: BTreeMap::new(),
        unconfirmed: None,
        end: None,
    };
    let beginning = History::beginning(stage.seed_disk().clone());
    let judged = judge.judge(&beginning, Act::default(), baseline.ran.clone(), baseline.executions);
    match judged.and_then(|judged| campaign.weigh(&mut Done::of(&judge, judged))) {
        Ok(()) => campaign.issue(),
        Err(error) => campaign.end = Some(Err(error)),
    }

    let (campaign, work) = (Mutex::new(campaign), Condvar::new());
    std::thread::scope(|scope| {
        // With fewer threads than were asked for, the campaign is the same and only slower.
        (1..options.jobs.get())
            .for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, || serve(&campaign, &work))));
        serve(&campaign, &work);
    });
    campaign.into_inner().unwrap_or_else(PoisonError::into_inner).into_report()
}

fn serve(campaign: &Mutex<Campaign>, work: &Condvar) {
    // The other threads would wait for ever for the results of one that panics, as in a host function.
    scopeguard::defer! {
        if std::thread::panicking() {
            lock(campaign).end = Some(Err(Error::Halted));
            work.notify_all();
        }
    }
    let mut state = lock(campaign);
    let (stage, baseline, brute_force) = (state.stage, state.baseline, state.options.brute_force);
    let (mut claimed, mut results, mut spent) = (VecDeque::new(), Vec::new(), Vec::new());
    while state.end.is_none() {
        if state.unclaimed.is_empty() {
            state.idle_threads += 1;
            state = work.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.idle_threads -= 1;
            continue;
        }
        let share = state.unclaimed.len().div_ceil(state.options.jobs.get().saturating_mul(4));
        claimed.extend(state.unclaimed.drain(..share));
        drop(state);
        // Freeing disks and histories takes long enough to be worth doing outside the lock.
        spent.clear();
        let began = Instant::now();
        while began.elapsed() < TURN
            && let Some((number, job, slack)) = claimed.pop_front()
        {
            let done = job.task.run(&Judge { stage, baseline, manner: baseline.tight(slack) }, brute_force);
            results.push((number, job, done));
        }

        state = lock(campaign);
        if state.end.is_some() {
            return;
        }
        claimed.drain(..).rev().for_each(|unstarted| state.unclaimed.push_front(unstarted));
        for (number, job, done) in results.drain(..) {
            let place = (number - state.absorbed) as usize;
            state.window[place] = Some((job, done));
        }
        state.absorb(&mut spent);
        if state.idle_threads > 0 && (state.end.is_some() || state.unclaimed.len() > 1) {
            work.notify_all();
        }
    }
}

impl Campaign<'_> {
    fn announce(&mut self, phase: Phase) -> ControlFlow<()> {
        (self.observer)(Progress { executions: self.executions, phase, findings: &self.findings })
    }

    /// Fills the window, or ends the campaign.
    fn issue(&mut self) {
        let phase = if self.search.has_swept() { Phase::Combinations } else { Phase::SingleFaults };
        let is_over = self.announce(phase).is_break()
            || self.options.executions.is_some_and(|limit| self.executions >= limit)
            || self.options.time.is_some_and(|limit| self.began.elapsed() >= limit);
        while !is_over
            && self.window.len() < WINDOW
            && let Some(job) = self.search.next(self.window.is_empty())
        {
            self.unclaimed.push_back((self.absorbed + self.window.len() as u64, job, self.slack));
            self.window.push_back(None);
        }
        if is_over || self.window.is_empty() {
            self.end = Some(Ok(()));
        }
    }

    fn absorb(&mut self, spent: &mut Vec<(Job, Done)>) {
        while self.end.is_none()
            && let Some((job, done)) = self.window.pop_front_if(|result| result.is_some()).flatten()
        {
            self.absorbed += 1;
            match done.and_then(|mut done| self.weigh(&mut done).map(|()| done)) {
                Ok(mut done) => {
                    self.search.absorb(&job, &mut done);
                    spent.push((job, done));
                    self.issue();
                }
                Err(error) => self.end = Some(Err(error)),
            }
        }
    }

    /// Counts a result, and turns its new suspects into findings.
    fn weigh(&mut self, done: &mut Done) -> Result<(), Error> {
        self.executions += done.executions;
        for (name, held) in done.sometimes.drain(..) {
            if self.sometimes.len() < MAX_LISTED || self.sometimes.contains_key(&name) {
                *self.sometimes.entry(name).or_default() |= held;
            }
        }
        let mut refuted = Vec::new();
        for (story, suspect) in &done.suspects {
            if self.known.contains(&suspect.bug)
                || refuted.contains(&suspect.bug)
                || self.known.len() >= MAX_LISTED
            {
                continue;
            } else if suspect.bug.standing == Standing::Advice {
                self.known.insert(suspect.bug.clone());
                self.advice.push(format!("{} {}", suspect.message, suspect.cure));
                continue;
            }
            match self.confirm(story, suspect)? {
                Some(finding) => {
                    self.known.insert(suspect.bug.clone());
                    self.findings.push(finding);
                }
                None => refuted.push(suspect.bug.clone()),
            }
        }
        if !refuted.is_empty() && done.overran {
            self.slack = self.slack.saturating_mul(LOOSEN);
        }
        done.suspects.retain(|(_, suspect)| !refuted.contains(&suspect.bug));
        if let Some((after, ..)) = &done.played {
            self.map.note(&after.story, &done.suspects, &self.findings);
        }
        Ok(())
    }

    fn confirm(&mut self, story: &Story, suspect: &Suspect) -> Result<Option<Finding>, Error> {
        let Self { stage, baseline, slack, .. } = *self;
        let confirmed = match self.announce(Phase::Confirming(suspect.bug.kind)) {
            ControlFlow::Break(()) => Err(Error::Halted),
            ControlFlow::Continue(()) => shrink(
                &Judge { stage, baseline, manner: baseline.tight(slack) },
                story,
                suspect,
                &mut self.executions,
            ),
        };
        confirmed.inspect_err(|_| self.unconfirmed = Some(Gap::unconfirmed(suspect)))
    }

    fn into_report(self) -> Result<Report, Error> {
        let is_halted = matches!(self.end, Some(Err(Error::Halted)));
        self.end.filter(|_| !is_halted).transpose()?;
        let is_cut_short = self.options.interrupt.load(Ordering::Relaxed) && !self.search.has_swept();
        let mut doubts = Vec::from_iter(self.unconfirmed);
        doubts.extend(is_cut_short.then(Gap::interrupted));
        doubts.extend(gaps::without_workload(self.stage, self.baseline));
        Ok(Report {
            executions: self.executions,
            time: self.began.elapsed(),
            complete: self.search.has_swept() && !self.search.is_sampled,
            shard: self.options.shard,
            inconclusive: !doubts.is_empty(),
            swept: self.search.has_swept(),
            sampled: self.search.is_sampled,
            exhausted: !is_halted && self.window.is_empty() && self.search.is_exhausted(),
            points: self.baseline.ran.trace.steps.iter().filter(|step| step.call.is_some()).count() as u64,
            crashes: self.search.seen.crashes,
            states: self.search.seen.distinct,
            map: self.map.into_cells(&self.stage.scenario, &self.baseline.ran),
            findings: self.findings,
            advice: self.advice,
            never_held: self.sometimes.into_iter().filter(|(_, held)| !held).map(|(name, _)| name).collect(),
            gaps: doubts.into_iter().chain(gaps::of(self.stage, self.baseline)?).collect(),
        })
    }
}
