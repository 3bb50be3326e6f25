//! How a life ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Snapshot, nanos};
use crate::Signal;

/// The last event of a life.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    /// Why it ended.
    #[serde(flatten)]
    pub cause: Cause,
    /// What a shell would show.
    pub status: u8,
    /// Whether the status is not 0 or the guest had declared a fault.
    pub failed: bool,
    /// Which of the guest's lives it was, from 1.
    pub life: u32,
    /// What the drain took, if one had begun.
    pub drain: Option<Drained>,
    /// The labels of the first tasks that were dropped or left unfinished.
    pub lost: Vec<String>,
    /// How many such tasks there were in all.
    pub lost_count: u64,
    /// Where the guest was and what it still held.
    #[serde(flatten)]
    pub snapshot: Snapshot,
}

/// Why a life ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "kebab-case")]
pub enum Cause {
    /// The guest exited.
    Exit {
        /// Its own code.
        code: u8,
    },
    /// The guest trapped.
    Trap(Trap),
    /// A signal found no listener, or the guest chose to die by one.
    Signal {
        /// Which signal.
        signal: Signal,
    },
    /// The guest ran out of time or fuel.
    Deadline {
        /// Which deadline it met.
        deadline: Deadline,
    },
    /// The guest missed its heartbeat.
    Watchdog,
    /// The simulated machine lost power.
    PowerLoss,
}

impl Cause {
    /// The record's word for it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Exit { .. } => "exit",
            Self::Trap(_) => "trap",
            Self::Signal { .. } => "signal",
            Self::Deadline { .. } => "deadline",
            Self::Watchdog => "watchdog",
            Self::PowerLoss => "power-loss",
        }
    }

    /// What a shell would show.
    pub fn status(&self) -> u8 {
        /// As for `abort()`.
        const TRAPPED: u8 = 134;
        match self {
            Self::Exit { code } => *code,
            Self::Trap(_) => TRAPPED,
            Self::Signal { signal } => signal.status(),
            Self::Deadline { .. } | Self::Watchdog | Self::PowerLoss => Signal::Kill.status(),
        }
    }
}

/// A guest's crash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trap {
    /// What went wrong.
    pub message: String,
    /// The limit that led to it, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
}

/// A deadline that ends a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Deadline {
    /// The drain outlasted `grace`.
    Grace,
    /// The drain burned its `drain-fuel`.
    Fuel,
    /// The guest was not ready within `start-timeout`.
    Start,
    /// A call into a plugin outlasted its time.
    Call,
    /// A call into a plugin burned its fuel.
    CallFuel,
    /// The simulation reached its horizon in time or fuel.
    Horizon,
    /// Nothing in the simulation could ever have ended the guest's wait.
    Stuck,
}

/// A limit that a guest met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "limit", content = "value", rename_all = "kebab-case")]
pub enum Limit {
    /// Bytes of memories and tables.
    MaxMemory(u64),
    /// Handles held at once.
    MaxHandles(u32),
    /// Bytes that the host holds for the guest's streams, listings and HTTP objects.
    Buffers(u64),
    /// The files and sockets of all real guests in the process.
    Descriptors(u64),
    /// Elements in one table.
    TableElements(u64),
}

/// What a drain took.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drained {
    /// From its start until the guest's code had stopped.
    #[serde(rename = "time_ns", with = "nanos")]
    pub time: Duration,
    /// The fuel burned, where fuel was counted.
    pub fuel: Option<u64>,
}
