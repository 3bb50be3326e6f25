//! A story is a series of acts, each on the disk that the last one left. An act is one execution.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::files::Biographies;
use crate::Signal;
use crate::record::Cause;
use crate::scenario::fuzz::Family;
use crate::scenario::{Fault, Stimulus, Trigger, When};
use crate::sim::disk::Disk;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Story(pub(super) Vec<Act>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Act {
    pub(super) faults: Vec<Injection>,
    /// The guest is run with its `dump` arguments, and no workload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) dump: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Injection {
    /// The guest's position in the scenario.
    pub(super) guest: usize,
    pub(super) send: Trigger,
}

impl Injection {
    pub(super) fn new(guest: usize, stimulus: Stimulus, when: When) -> Self {
        Self { guest, send: Trigger { stimulus, when } }
    }

    pub(super) fn family(&self) -> Family {
        match self.send.stimulus {
            Stimulus::Signal(Signal::Kill) => Family::Kill,
            Stimulus::Signal(_) | Stimulus::Stop => Family::Signal,
            Stimulus::Power(_) => Family::Power,
            Stimulus::Fault(Fault::Io { .. }) => Family::Io,
            Stimulus::Fault(Fault::Memory) => Family::Memory,
            Stimulus::Fault(Fault::Freeze(_)) => Family::Freeze,
        }
    }
}

impl Act {
    pub(super) fn has(&self, family: Family) -> bool {
        self.faults.iter().any(|fault| fault.family() == family)
    }

    /// Whether an error was injected, which is an excuse for failing.
    pub(super) fn has_error(&self) -> bool {
        self.has(Family::Io) || self.has(Family::Memory)
    }

    pub(super) fn with(&self, fault: Injection) -> Self {
        Self { faults: [&self.faults[..], &[fault]].concat(), dump: self.dump }
    }
}

impl Story {
    pub(super) fn faults(&self) -> impl Iterator<Item = &Injection> {
        self.0.iter().flat_map(|act| &act.faults)
    }

    pub(super) fn depth(&self) -> u32 {
        self.faults().count() as u32
    }

    pub(super) fn has(&self, family: Family) -> bool {
        self.0.iter().any(|act| act.has(family))
    }

    pub(super) fn then(&self, act: Act) -> Self {
        Self(self.0.iter().cloned().chain([act]).collect())
    }
}

/// Where a story has got to: all that its next act starts from, and that the oracles need of those before.
#[derive(Clone, Debug)]
pub(super) struct History {
    pub(super) story: Story,
    pub(super) disk: Disk,
    /// How much later than the first act the next one starts.
    pub(super) elapsed: Duration,
    pub(super) pasts: Vec<Past>,
    /// The guests' output and the requests that they answered, kept only for a verifier.
    pub(super) stdout: Bytes,
    pub(super) answered: u64,
    /// What a dump would have printed had the last act not been interrupted.
    pub(super) undisturbed_dump: Option<Bytes>,
    /// Some act was closed or cut short by a budget.
    pub(super) overran: bool,
}

/// What is remembered of one act.
#[derive(Clone, Debug)]
pub(super) struct Past {
    pub(super) cause: Cause,
    /// It ran to an end of the guest's own choosing, and that was no failure.
    pub(super) ended_in_order: bool,
    pub(super) files: Arc<Biographies>,
    /// How many of its steps took place. `files` may tell of later ones.
    pub(super) steps: usize,
}

impl Past {
    pub(super) fn failed_to_sync(&self, path: &str) -> bool {
        self.files.get(path).is_some_and(|file| file.sync_failed)
    }
}

impl History {
    pub(super) fn beginning(disk: Disk) -> Self {
        Self {
            story: Story::default(),
            disk,
            elapsed: Duration::ZERO,
            pasts: Vec::new(),
            stdout: Bytes::new(),
            answered: 0,
            undisturbed_dump: None,
            overran: false,
        }
    }

    /// Whether every act ended in order, with nothing but signals to disturb it.
    pub(super) fn stopped_cleanly(&self) -> bool {
        self.story.faults().all(|fault| fault.family() == Family::Signal)
            && self.pasts.iter().all(|past| past.ended_in_order)
    }

    /// Equal for histories after which a restart would go, and be judged, the same.
    pub(super) fn state(&self, has_verifier: bool) -> u64 {
        let verifier_sees = has_verifier
            .then(|| (&self.stdout, self.answered, self.pasts.last().map(|past| past.cause.name())));
        let had_error = self.story.0.iter().any(Act::has_error);
        super::novelty::hash((
            self.disk.fingerprint(),
            self.stopped_cleanly(),
            had_error,
            &self.undisturbed_dump,
            verifier_sees,
        ))
    }
}
