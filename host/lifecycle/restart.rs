//! Whether and when a guest lives again.

use std::time::Duration;

use crate::scenario::{Guest, Restart};

#[derive(Debug)]
pub(super) struct Backoff {
    policy: Restart,
    first_delay: Duration,
    max_delay: Duration,
    reset_after: Duration,
    max_restarts: u32,
    /// Restarts since a life last lasted `reset_after`.
    in_a_row: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Rest,
    RestartAfter(Duration),
    GiveUp { restarts: u32 },
}

impl Backoff {
    pub(super) fn new(guest: &Guest) -> Self {
        Self {
            policy: guest.restart,
            first_delay: guest.restart_delay.0,
            max_delay: guest.max_restart_delay.0.max(guest.restart_delay.0),
            reset_after: guest.restart_reset.0,
            max_restarts: guest.max_restarts,
            in_a_row: 0,
        }
    }

    pub(super) fn after_life(&mut self, lasted: Duration, failed: bool) -> Next {
        match self.policy {
            Restart::Never => return Next::Rest,
            Restart::OnFailure if !failed => return Next::Rest,
            Restart::OnFailure | Restart::Always => {}
        }
        if lasted >= self.reset_after {
            self.in_a_row = 0;
        }
        if self.in_a_row >= self.max_restarts {
            return Next::GiveUp { restarts: self.in_a_row };
        }
        let delay = self.first_delay.saturating_mul(2_u32.saturating_pow(self.in_a_row));
        self.in_a_row += 1;
        Next::RestartAfter(delay.min(self.max_delay))
    }
}
