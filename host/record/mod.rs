//! The events of a run, and the JSON Lines file that holds them.
//!
//! Every report is drawn from these events alone.

mod ending;
mod file;
mod locks;
pub(crate) mod nanos;
mod output;
pub mod request;
mod snapshot;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use self::ending::{Cause, Deadline, Drained, Ending, Limit, Trap};
pub use self::file::{Header, ReadError, Reader, World, Writer};
pub use self::locks::{LockState, Maker, Polled, Release};
pub use self::output::Stream;
pub use self::snapshot::{Frame, Handle, Snapshot, SocketState, Thing, Wait};
use crate::Signal;
use crate::scenario::{IoError, Stimulus};

/// One thing that happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// What happened.
    #[serde(flatten)]
    pub kind: Kind,
    /// The guest that it happened to, unless it concerns the whole run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guest: Option<Arc<str>>,
    /// Which of a plugin's instances it happened to, from 1. Their lives can overlap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<u32>,
    /// When, since the run began.
    #[serde(rename = "at_ns", with = "nanos")]
    pub at: Duration,
}

impl Event {
    /// Room for the events of a short life, so that a list of them is allocated once.
    pub(crate) const FIRST_BATCH: usize = 32;

    /// This event of a first life, as one of a later life that began `delay` into the run.
    pub(crate) fn later(&self, delay: Duration, number: u32) -> Self {
        let mut event = Self { at: self.at + delay, ..self.clone() };
        match &mut event.kind {
            Kind::Started { life } => *life = number,
            Kind::Ended(ending) => {
                ending.life = number;
                for handle in &mut ending.snapshot.open {
                    if let Thing::Timer { due } = &mut handle.thing {
                        *due += delay;
                    }
                }
            }
            _ => {}
        }
        event
    }
}

/// What happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Kind {
    /// A life began.
    Started {
        /// Which of the guest's lives it is, from 1.
        life: u32,
    },
    /// Start-up is over.
    Ready,
    /// A signal reached the guest.
    Signal {
        /// Which signal.
        signal: Signal,
        /// Whether a listener had asked for it. If not, it ends the guest.
        heard: bool,
    },
    /// The guest took a signal from a listener.
    SignalRead {
        /// Which signal.
        signal: Signal,
    },
    /// The guest dropped a listener that still held signals.
    SignalsDiscarded {
        /// The signals that it never read, oldest first.
        signals: Vec<Signal>,
    },
    /// The guest declared a fault with `process.stopping`.
    Stopping {
        /// The reason that it gave.
        reason: String,
    },
    /// The drain began.
    Draining {
        /// The time that it may take, if limited.
        #[serde(rename = "grace_ns", with = "nanos::optional")]
        grace: Option<Duration>,
        /// The fuel that it may burn, if limited.
        fuel: Option<u64>,
    },
    /// The guest moved its deadline with `process.extend`.
    Extended {
        /// The time that the whole drain may now take.
        #[serde(rename = "grace_ns", with = "nanos")]
        grace: Duration,
    },
    /// The guest began a `work.task`.
    TaskStarted(Task),
    /// The guest finished a task.
    TaskFinished(Task),
    /// The guest dropped a task without finishing it.
    TaskLost(Task),
    /// The guest's claim on a lock has to wait.
    LockWaiting {
        /// The lock's name.
        name: Arc<str>,
        /// Who has it, as in [`LockState::Waiting`].
        holder: Option<String>,
    },
    /// The guest dropped a claim that was still waiting.
    LockAbandoned {
        /// The lock's name.
        name: Arc<str>,
    },
    /// The guest was granted a lock.
    LockGranted {
        /// The lock's name.
        name: Arc<str>,
        /// The fencing token.
        token: u64,
    },
    /// The guest no longer has a lock.
    LockReleased {
        /// The lock's name.
        name: Arc<str>,
        /// The token that it was granted with.
        token: u64,
        /// Why.
        reason: Release,
    },
    /// Guests are waiting for each other's locks.
    LockCycle {
        /// Each waits for the next, and the last for the first.
        guests: Vec<Arc<str>>,
        /// The lock that each is waiting for.
        locks: Vec<Arc<str>>,
    },
    /// A `checks.always` was false, or a `checks.sometimes` was reached. Once a life for each result.
    Check {
        /// The check's name.
        name: String,
        /// Whether it must hold every time, or only at least once.
        always: bool,
        /// Whether it held.
        held: bool,
    },
    /// The guest asked for something that it was not granted. Once a life for each thing.
    Denied {
        /// What it asked for.
        what: String,
        /// The flag that would grant it, if there is one.
        grant: Option<String>,
    },
    /// The guest used something that the simulator lacks, and was denied it. Once a life for each thing.
    NotSimulated {
        /// What it used.
        what: String,
    },
    /// The guest was refused more of something. Once a life for each limit.
    Limit(Limit),
    /// A fault was injected.
    Fault {
        /// The fault, as `--send` spells it.
        fault: Stimulus,
    },
    /// An injected error struck a file operation.
    IoFailed {
        /// The error that the guest saw.
        error: IoError,
        /// What it was doing: `open`, `read`, `write`, `sync`, `rename`, `remove` and so on.
        operation: String,
        /// To which file.
        path: Arc<str>,
    },
    /// A guest wrote to one of its outputs, in the simulator or under `test`.
    Output {
        /// Which.
        stream: Stream,
        /// What it wrote.
        #[serde(rename = "text", with = "output")]
        bytes: Bytes,
    },
    /// A scripted client began to send a request.
    RequestSent(request::Sent),
    /// A scripted client's request is over.
    RequestEnded(request::Ended),
    /// A request reached a scripted server.
    RequestReceived(request::Received),
    /// The guest has only slept and polled for as long as `explain-after` allows.
    Idle {
        /// For how long.
        #[serde(rename = "for_ns", with = "nanos")]
        duration: Duration,
        /// Why it is still running.
        #[serde(flatten)]
        snapshot: Box<Snapshot>,
    },
    /// The fuzzer stops the run, as its guests will not end by themselves. This is no fault.
    Closing {
        /// Whether they were all waiting with no timer. If not, they had run for long enough.
        idle: bool,
    },
    /// A life ended.
    Ended(Box<Ending>),
    /// The guest's code was stopped, but a file operation of its own has not returned. It is not restarted.
    ReapingStalled,
    /// The guest never starts, since one that it comes after failed before it was ready.
    NotStarted {
        /// That guest's name.
        dependency: Arc<str>,
    },
    /// The guest will be started again.
    Restarting {
        /// After this long.
        #[serde(rename = "delay_ns", with = "nanos")]
        delay: Duration,
    },
    /// The run was stopped while the guest was waiting to be started again.
    RestartCancelled,
    /// A plugin's instance drains, as a newer version has taken its place.
    Replaced,
    /// An HTTP handler gave no response, so the client got a 500.
    NoResponse {
        /// The error that it gave instead, if any.
        error: Option<String>,
    },
    /// The guest kept ending soon after it started, and is not restarted again.
    CrashLoop {
        /// How many restarts in a row it had.
        restarts: u32,
    },
}

/// A named piece of a guest's work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Task {
    /// Tells it from the other tasks of that life.
    pub id: u64,
    /// The guest's name for it.
    pub label: String,
}
