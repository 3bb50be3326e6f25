//! The answer to "why is it still running?".

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{LockState, Polled, nanos};
use crate::Signal;

/// Where a guest is, what blocks it and what it holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Its stack, innermost call first.
    pub backtrace: Vec<Frame>,
    /// The call that it is blocked in, if any.
    pub wait: Option<Wait>,
    /// What it made and still holds: first what blocks it, then the rest, oldest first.
    pub open: Vec<Handle>,
    /// How many more it holds than are listed.
    pub open_omitted: usize,
    /// Paths that it keeps checking.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub polling: Vec<Polled>,
    /// Signals that wait in its listeners.
    pub unread: Vec<Signal>,
}

impl Snapshot {
    /// Fills in how far each claim has got, which only the supervisor knows. One that is not listed has expired.
    pub(crate) fn describe_locks(&mut self, claims: &BTreeMap<u64, LockState>) {
        for handle in &mut self.open {
            if let Thing::Lock { ticket, state, .. } = &mut handle.thing {
                *state = claims.get(ticket).cloned().unwrap_or_default();
            }
        }
    }
}

/// A blocking call in progress.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    /// How long it has lasted.
    #[serde(rename = "for_ns", with = "nanos")]
    pub duration: Duration,
    /// What it waits for besides the guest's own handles, such as standard input.
    pub on: Vec<Thing>,
}

/// Something that a guest made and holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Handle {
    /// What it is.
    #[serde(flatten)]
    pub thing: Thing,
    /// Whether the guest is waiting for it.
    pub blocking: bool,
    /// How long ago it was made.
    #[serde(rename = "age_ns", with = "nanos")]
    pub age: Duration,
    /// Where the guest's author made it.
    pub origin: Option<Frame>,
}

/// Something that a guest can hold or wait for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Thing {
    /// A timer.
    Timer {
        /// When it fires, since the run began.
        #[serde(rename = "due_ns", with = "nanos")]
        due: Duration,
    },
    /// A socket.
    Socket {
        /// What it is used for.
        state: SocketState,
        /// Its own address, once it has one.
        local: Option<SocketAddr>,
        /// The other end's address, once it has one.
        remote: Option<SocketAddr>,
    },
    /// A file or folder.
    File {
        /// The path by which the guest opened it.
        path: Arc<str>,
    },
    /// A `work.task`.
    Task {
        /// The guest's name for it.
        label: String,
    },
    /// A `work.activity`.
    Activity {
        /// The guest's name for it.
        label: String,
    },
    /// A claim on a lock.
    Lock {
        /// The lock's name.
        name: Arc<str>,
        /// The claim's place in the queue, which is its fencing token once it is held.
        ticket: u64,
        /// How far it has got.
        #[serde(flatten)]
        state: LockState,
    },
    /// A lookup of a host's name.
    Lookup {
        /// The name.
        name: String,
    },
    /// The next signal.
    Signals,
    /// Standard input.
    Stdin,
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}

/// What a socket is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SocketState {
    /// TCP, neither listening nor connected.
    Unconnected,
    /// TCP, accepting connections.
    Listening,
    /// TCP, on its way to being connected.
    Connecting,
    /// A TCP connection.
    Connected,
    /// UDP.
    Datagram,
}

/// A place in a guest's code. What is known depends on the names and DWARF in its file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    /// The demangled function.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The source file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The line in that file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Whether this is the language's runtime or a dependency, and so not the author's own code.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub library: bool,
    /// Whether this is an executor's loop, which the frames that follow it only started.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub event_loop: bool,
}

impl Frame {
    /// The innermost frame of the author's own, or failing that the innermost. There is none where an
    /// event loop was acting for itself.
    pub fn authors(backtrace: &[Self]) -> Option<&Self> {
        match backtrace.iter().find(|frame| !frame.library || frame.event_loop) {
            Some(frame) if frame.event_loop => None,
            found => found.or(backtrace.first()),
        }
    }
}
