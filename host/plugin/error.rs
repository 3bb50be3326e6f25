//! How calls fail and instances end.

use std::fmt;

use crate::record::{Cause, Deadline, Ending};
use crate::report::{Plain, words};

/// How one instance of a plugin ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ended {
    /// Its cause and status, what it lost and what it still held. One that shut down well exited with 0.
    pub ending: Ending,
    /// The first error that a hook returned, or reason that it gave to `process.stopping`.
    pub fault: Option<String>,
}

/// What the instance did, to follow "it".
impl fmt::Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.ending.cause, &self.fault) {
            (Cause::Exit { .. }, Some(fault)) => write!(f, "reported a fault: {}", Plain(fault)),
            (Cause::Exit { code }, None) => write!(f, "exited with status {code}"),
            (cause, _) => f.write_str(&words::cause(cause)),
        }
    }
}

/// Why a call returned no value.
///
/// Where the call had begun, its instance is gone and another is on its way. Later calls are unharmed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CallError {
    /// Every instance is busy and the queue is full. The call never began.
    #[error("the plugin is busy, and its queue is full")]
    Busy,
    /// The plugin is shutting down. The call never began.
    #[error("the plugin is shutting down")]
    Closed,
    /// No instance is running, since the last to start ended like this. The call never began.
    #[error("the plugin is failing to start: it {0}")]
    Unavailable(Box<Ended>),
    /// The call has a fuel budget, and the plugin counts no fuel. The call never began.
    #[error("the plugin counts no fuel; give its `Builder` a budget with fuel")]
    Unmetered,
    /// The call's time ran out, in the queue or in the plugin.
    #[error("the call ran out of time")]
    TimedOut,
    /// The call burned its fuel.
    #[error("the call ran out of fuel")]
    OutOfFuel,
    /// The instance was killed for another reason, such as the deadline of a shutdown or replacement.
    #[error("the plugin {0}")]
    Killed(Box<Ended>),
    /// The instance trapped or exited, or a host function failed.
    #[error("the plugin {ended}")]
    Trapped {
        /// How it ended, with its backtrace.
        ended: Box<Ended>,
        /// What the call returned, which can be downcast to a host function's own error.
        error: wasmtime::Error,
    },
}

impl CallError {
    pub(super) fn killed(ended: Box<Ended>) -> Self {
        match ended.ending.cause {
            Cause::Deadline { deadline: Deadline::Call } => Self::TimedOut,
            Cause::Deadline { deadline: Deadline::CallFuel } => Self::OutOfFuel,
            _ => Self::Killed(ended),
        }
    }
}
