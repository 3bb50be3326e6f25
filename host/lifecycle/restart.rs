//! Whether and when a guest lives again.

use std::collections::VecDeque;
use std::time::Duration;

use crate::scenario::{Restart, Rules};

#[derive(Debug)]
pub(crate) struct Backoff {
    rules: Rules,
    /// Restarts since a life last lasted `restart_reset`.
    in_a_row: u32,
    /// When the lives inside `restart_window` began.
    recent_starts: VecDeque<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    Rest,
    RestartAfter(Duration),
    GiveUp { restarts: u32 },
}

impl Backoff {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, in_a_row: 0, recent_starts: VecDeque::new() }
    }

    pub(crate) fn after_life(&mut self, started: Duration, now: Duration, failed: bool) -> Next {
        let Rules { restart, restart_delay, max_restart_delay, restart_reset, max_restarts, .. } = self.rules;
        if restart == Restart::Never || (restart == Restart::OnFailure && !failed) {
            return Next::Rest;
        }
        if now.saturating_sub(started) >= restart_reset {
            self.in_a_row = 0;
        }
        let delay = restart_delay.saturating_mul(2_u32.saturating_pow(self.in_a_row)).min(max_restart_delay);
        let restarts = match self.rules.restart_window {
            None => Some(self.in_a_row),
            Some(window) => self.restarts_within(window, started, now.saturating_add(delay)),
        };
        self.in_a_row = self.in_a_row.saturating_add(1);
        match restarts {
            Some(restarts) if restarts >= max_restarts => Next::GiveUp { restarts },
            _ => Next::RestartAfter(delay),
        }
    }

    /// How many restarts followed the first start of the window that ends at `next_start`, if it holds any start.
    fn restarts_within(&mut self, window: Duration, started: Duration, next_start: Duration) -> Option<u32> {
        self.recent_starts.push_back(started);
        while self.recent_starts.pop_front_if(|start| next_start.saturating_sub(*start) >= window).is_some() {
        }
        u32::try_from(self.recent_starts.len()).unwrap_or(u32::MAX).checked_sub(1)
    }
}
