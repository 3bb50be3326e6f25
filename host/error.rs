//! Why winddown itself could not do a job.

use std::io;
use std::path::PathBuf;

use crate::LoadError;
use crate::scenario::{InvalidSetting, Trigger};

/// A run could not be set up or carried on. How a guest ended is never an error: see [`Outcome`](crate::Outcome).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings contradict each other.
    #[error(transparent)]
    Setting(#[from] InvalidSetting),
    /// A guest's file cannot be run.
    #[error(transparent)]
    Load(#[from] LoadError),
    /// A timed event that only the simulator can carry out was given to a real run.
    #[error("`{0}` can only be simulated; add --sim to `run`, or leave --real out of `test`")]
    NeedsSimulation(Trigger),
    /// A granted folder cannot be opened.
    #[error("cannot grant the folder {}: {reason}; create it or correct --dir", path.display())]
    Folder {
        /// The folder on the host.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The file for a guest's standard input cannot be read.
    #[error("cannot read {} for standard input: {reason}; correct --stdin", path.display())]
    Stdin {
        /// The file.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// The folder in which processes queue for locks cannot be used.
    #[error("cannot queue for a lock in {}: {reason}; choose another folder with --lock-dir", path.display())]
    Locks {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// A folder cannot be copied onto the simulated disk.
    #[error(transparent)]
    Import(#[from] crate::sim::FolderError),
    /// A scripted client or server cannot run on the real network.
    #[error(transparent)]
    Peer(#[from] crate::real::PeerError),
    /// A campaign ran out of time, or was interrupted, in the middle of an execution. It reports what it has.
    #[error("the execution was halted")]
    Halted,
    /// A lesson cannot be written out as a project.
    #[error("cannot write {}: {reason}", path.display())]
    Export {
        /// The folder.
        path: PathBuf,
        /// What the system said.
        reason: io::Error,
    },
    /// A plugin's first instance ended before it was ready.
    #[error("the plugin failed to start: it {0}")]
    Start(Box<crate::plugin::Ended>),
    /// A plugin cannot be replaced once its shutdown has begun.
    #[error("the plugin is shutting down, so it cannot be replaced")]
    ShuttingDown,
    /// Two executions from the same inputs differed, so an embedder's host functions depend on something else.
    #[error(
        "the host functions are not deterministic: a rerun {0}; have them use only their arguments and the \
         state that is made for each life"
    )]
    NotDeterministic(String),
    /// The machine refused something that a run needs, such as a thread or address space.
    #[error("the host cannot run a guest: {0:#}")]
    Host(wasmtime::Error),
}

impl Error {
    pub(crate) fn host(error: impl Into<wasmtime::Error>) -> Self {
        Self::Host(error.into())
    }
}
