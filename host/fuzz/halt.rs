//! Ends a campaign in the middle of an execution, which can otherwise last as long as a guest's grace period.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::Options;
use crate::Error;

/// Work in hand gets this long after the time is up, which is enough to confirm most findings.
const LEEWAY: Duration = Duration::from_secs(1);

/// By default it never comes.
#[derive(Debug, Default)]
pub(super) struct Halt {
    deadline: Option<Instant>,
    interrupt: Arc<AtomicBool>,
}

impl Halt {
    /// For a campaign that begins now.
    pub(super) fn of(options: &Options) -> Self {
        let deadline = options.time.and_then(|time| Instant::now().checked_add(time.saturating_add(LEEWAY)));
        Self { deadline, interrupt: options.interrupt.clone() }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if is_late || self.interrupt.load(Ordering::Relaxed) { Err(Error::Halted) } else { Ok(()) }
    }
}
