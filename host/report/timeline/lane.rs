//! What one guest, client or server did, as bars and marks.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use super::Moment;
use crate::record::request::{self, Outcome};
use crate::record::{Cause, Ending, Kind, Release, Thing};
use crate::report::words::{self, Plain, roughly};

/// A stimulus reaches all of a plugin's instances within this time, and is marked once.
const AT_ONCE: Duration = Duration::from_millis(10);

#[derive(Debug)]
pub struct Lane {
    pub role: Role,
    pub name: String,
    pub marks: Vec<Mark>,
    bars: Vec<Bar>,
    /// The instance that the latest event happened to, and its life.
    instance: Option<u32>,
    life: Life,
    /// The lives of a plugin's other instances, which share its lane.
    others: HashMap<Option<u32>, Life>,
    /// Which mark is the latest stimulus of those instances.
    last_shared: Option<usize>,
}

/// What is under way in one life.
#[derive(Debug, Default)]
struct Life {
    open: HashMap<Key, usize>,
    /// When the drain in progress began, and which mark is its deadline.
    deadline: Option<(Duration, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Guest,
    Client,
    Server,
}

/// Something that lasted.
#[derive(Debug)]
pub struct Bar {
    pub activity: Activity,
    pub label: String,
    pub from: Moment,
    pub to: Option<Moment>,
    pub fate: Option<Fate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Starting,
    Running,
    Draining,
    Task,
    Request,
    Waiting,
    Holding,
    /// A handle that was still open when its life ended.
    Handle,
}

/// What became of a piece of work, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Finished,
    /// A request that got no reply and was owed none, as when nothing was listening.
    Unserved,
    Lost,
}

/// The bars that share rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Phases,
    Requests,
    Work,
    Locks,
    Handles,
}

/// Something that happened in an instant.
#[derive(Debug)]
pub struct Mark {
    pub symbol: Symbol,
    pub label: String,
    pub at: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// A signal or a fault.
    Stimulus,
    Deadline,
    Ended {
        failed: bool,
    },
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Key {
    Phase,
    Work(u64),
    Claim(Arc<str>),
    Lock(Arc<str>, u64),
}

impl Activity {
    pub fn group(self) -> Group {
        match self {
            Self::Starting | Self::Running | Self::Draining => Group::Phases,
            Self::Request => Group::Requests,
            Self::Task => Group::Work,
            Self::Waiting | Self::Holding => Group::Locks,
            Self::Handle => Group::Handles,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Draining => "draining",
            Self::Task => "task",
            Self::Request => "request",
            Self::Waiting => "waiting",
            Self::Holding => "holding",
            Self::Handle => "open",
        }
    }
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Unserved => "unserved",
            Self::Lost => "lost",
        }
    }

    fn of(request: &request::Ended) -> Self {
        match request.outcome {
            Outcome::Answered { .. } => Self::Finished,
            _ if request.is_lost() => Self::Lost,
            _ => Self::Unserved,
        }
    }
}

impl Group {
    pub const ALL: [Self; 5] = [Self::Phases, Self::Requests, Self::Work, Self::Locks, Self::Handles];

    /// What its rows are called, unless they go by their lane's name.
    pub fn heading(self) -> Option<&'static str> {
        match self {
            Self::Phases | Self::Requests => None,
            Self::Work => Some("work"),
            Self::Locks => Some("locks"),
            Self::Handles => Some("left open"),
        }
    }
}

impl Lane {
    pub(super) fn new(role: Role, name: &str) -> Self {
        let name = Plain(name).to_string();
        let (marks, bars, instance, life, others) = Default::default();
        Self { role, name, marks, bars, instance, life, others, last_shared: None }
    }

    /// Makes this the instance that the next events happen to.
    pub(super) fn turn_to(&mut self, instance: Option<u32>) -> &mut Self {
        if instance != self.instance {
            let life = self.others.remove(&instance).unwrap_or_default();
            let last = (mem::replace(&mut self.instance, instance), mem::replace(&mut self.life, life));
            self.others.extend(Some(last).filter(|(_, life)| !life.open.is_empty()));
        }
        self
    }

    pub(super) fn see(&mut self, kind: &Kind, now: Moment) {
        match kind {
            Kind::Started { .. } => self.begin(Key::Phase, Activity::Starting, "starting", now),
            Kind::Ready if self.phase() == Some(Activity::Draining) => {}
            Kind::Ready => self.begin(Key::Phase, Activity::Running, "running", now),
            Kind::Draining { grace, .. } => {
                self.begin(Key::Phase, Activity::Draining, "draining", now);
                self.life.deadline = grace.map(|_| (now.at, self.marks.len()));
                self.marks.extend(grace.map(|grace| deadline(now.at, grace)));
            }
            Kind::Replaced => {
                self.mark(Symbol::Stimulus, "replaced", now);
                self.begin(Key::Phase, Activity::Draining, "draining", now);
            }
            Kind::Extended { grace } => {
                if let Some((began, mark)) = self.life.deadline {
                    self.marks[mark] = deadline(began, *grace);
                }
            }
            Kind::Signal { signal, .. } => self.mark(Symbol::Stimulus, signal, now),
            Kind::Fault { fault } if !matches!(fault, crate::scenario::Stimulus::Power(_)) => {
                self.mark(Symbol::Stimulus, fault, now)
            }
            Kind::Stopping { .. } => self.mark(Symbol::Stimulus, "fault", now),
            Kind::TaskStarted(task) => self.begin(Key::Work(task.id), Activity::Task, &task.label, now),
            Kind::TaskFinished(task) => self.close(&Key::Work(task.id), Some(Fate::Finished), now),
            Kind::TaskLost(task) => self.close(&Key::Work(task.id), Some(Fate::Lost), now),
            Kind::LockWaiting { name, .. } => {
                self.begin(Key::Claim(name.clone()), Activity::Waiting, &format!("waits for {name}"), now)
            }
            Kind::LockAbandoned { name } => self.close(&Key::Claim(name.clone()), None, now),
            Kind::LockGranted { name, token } => {
                self.close(&Key::Claim(name.clone()), None, now);
                let label = format!("{name}, token {token}");
                self.begin(Key::Lock(name.clone(), *token), Activity::Holding, &label, now);
            }
            Kind::LockReleased { name, token, reason } => {
                let fate = (*reason == Release::Expired).then_some(Fate::Lost);
                self.close(&Key::Lock(name.clone(), *token), fate, now);
            }
            Kind::RequestSent(sent) => {
                self.begin(Key::Work(sent.number), Activity::Request, &sent.label, now)
            }
            Kind::RequestEnded(request) => {
                let key = Key::Work(request.number);
                if !self.life.open.contains_key(&key) {
                    let began = Moment { at: now.at.saturating_sub(request.took), ..now };
                    self.begin(Key::Work(request.number), Activity::Request, &request.label, began);
                }
                self.close(&key, Some(Fate::of(request)), now);
            }
            Kind::RequestReceived(request) => {
                self.begin(Key::Work(request.number), Activity::Request, &request.label, now);
                self.close(&Key::Work(request.number), Some(Fate::Finished), now);
            }
            Kind::Ended(ending) => self.end_life(ending, now),
            _ => {}
        }
    }

    fn phase(&self) -> Option<Activity> {
        self.life.open.get(&Key::Phase).map(|bar| self.bars[*bar].activity)
    }

    fn begin(&mut self, key: Key, activity: Activity, label: &str, from: Moment) {
        self.close(&key, None, from);
        self.life.open.insert(key, self.bars.len());
        self.bars.push(Bar { activity, label: Plain(label).to_string(), from, to: None, fate: None });
    }

    fn close(&mut self, key: &Key, fate: Option<Fate>, now: Moment) {
        if let Some(bar) = self.life.open.remove(key) {
            (self.bars[bar].to, self.bars[bar].fate) = (Some(now), fate);
        }
    }

    fn mark(&mut self, symbol: Symbol, label: impl ToString, now: Moment) {
        let mark = Mark { symbol, label: label.to_string(), at: now.at };
        if self.instance.is_some() && symbol == Symbol::Stimulus {
            let last = self.last_shared.map(|index| &self.marks[index]);
            if last.is_some_and(|last| last.label == mark.label && last.at.abs_diff(mark.at) < AT_ONCE) {
                return;
            }
            self.last_shared = Some(self.marks.len());
        }
        self.marks.push(mark);
    }

    fn end_life(&mut self, ending: &Ending, now: Moment) {
        for (key, bar) in self.life.open.drain() {
            let fate = matches!(key, Key::Work(_)).then_some(Fate::Lost);
            (self.bars[bar].to, self.bars[bar].fate) = (Some(now), fate);
        }
        // Tasks and locks have events of their own, and so bars already.
        let handles = ending.snapshot.open.iter();
        for handle in
            handles.filter(|handle| !matches!(handle.thing, Thing::Task { .. } | Thing::Lock { .. }))
        {
            let from = Moment { at: now.at.saturating_sub(handle.age), ..now };
            let label = words::thing(&handle.thing, now.at);
            self.bars.push(Bar { activity: Activity::Handle, label, from, to: Some(now), fate: None });
        }
        if ending.cause == Cause::PowerLoss {
            self.mark(Symbol::Stimulus, "POWER", now);
        }
        self.life.deadline = None;
        let cause = match &ending.cause {
            Cause::Signal { signal } => signal.name(),
            cause => cause.name(),
        };
        self.mark(Symbol::Ended { failed: ending.failed }, format!("{cause} {}", ending.status), now);
    }

    /// How it turned out, in a word or two: its last status, or what became of its requests.
    pub fn verdict(&self) -> (String, bool) {
        let count = |fate| self.bars.iter().filter(|bar| bar.fate == Some(fate)).count();
        let ending = self.marks.iter().rev().find(|mark| matches!(mark.symbol, Symbol::Ended { .. }));
        match (self.role, ending) {
            (Role::Guest, _) if self.phase().is_some() || !self.others.is_empty() => {
                ("not ended".into(), false)
            }
            (Role::Guest, Some(mark)) => (mark.label.clone(), mark.symbol == Symbol::Ended { failed: true }),
            (Role::Guest, None) => ("not started".into(), true),
            (Role::Server, _) => (format!("{} received", self.bars.len()), false),
            (Role::Client, _) => match (count(Fate::Finished), count(Fate::Lost)) {
                (answered, 0) => (format!("{answered} answered"), false),
                (_, lost) => (format!("{lost} lost"), true),
            },
        }
    }

    /// A group's bars, in rows in which they do not overlap unless that would take more than `most`.
    pub fn rows(&self, group: Group, most: usize) -> Vec<Vec<&Bar>> {
        let mut bars: Vec<_> = self.bars.iter().filter(|bar| bar.activity.group() == group).collect();
        bars.sort_by_key(|bar| bar.from.at);
        let (mut rows, mut ends) = (Vec::<Vec<_>>::new(), BinaryHeap::<Reverse<(Duration, usize)>>::new());
        let most = if group == Group::Phases { 1 } else { most };
        for bar in bars {
            let is_free = ends.peek().is_some_and(|Reverse((end, _))| *end <= bar.from.at);
            let reused = if is_free || rows.len() >= most { ends.pop() } else { None };
            let row = reused.map_or(rows.len(), |Reverse((_, row))| row);
            rows.resize_with(rows.len().max(row + 1), Vec::new);
            rows[row].push(bar);
            ends.push(Reverse((bar.to.map_or(Duration::MAX, |to| to.at), row)));
        }
        rows
    }
}

fn deadline(began: Duration, grace: Duration) -> Mark {
    let label = format!("deadline, after {}", roughly(grace));
    Mark { symbol: Symbol::Deadline, label, at: began.saturating_add(grace) }
}
