//! The rules by which a guest is stopped and restarted, and the presets that set them all at once.

use std::time::Duration;

use super::text::keywords;
use super::{Grace, Guest, Restart};
use crate::Signal;

keywords! {
    /// The stop and restart rules of a well-known platform, with its own defaults.
    pub enum Policy {
        /// TERM and 10 s. If restarts are asked for, they back off from 100 ms to a minute, without end.
        Docker = "docker",
        /// TERM and 30 s. Always restarted, backing off from 10 s to 5 minutes.
        Kubernetes = "kubernetes",
        /// TERM and 90 s, which the guest can extend. If restarts are asked for, 5 starts in 10 s are allowed.
        Systemd = "systemd",
        /// TERM and 2 s.
        Lambda = "lambda",
        /// INT and 1.6 s. Always restarted at once, until 16 lives in a row have lasted under a second.
        Pm2 = "pm2",
    }
}

/// A guest's own settings, then its policy's, then winddown's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) stop_signal: Signal,
    pub(crate) grace: Grace,
    pub(crate) max_grace: Option<Grace>,
    pub(crate) restart: Restart,
    pub(crate) restart_delay: Duration,
    pub(crate) max_restart_delay: Duration,
    pub(crate) restart_reset: Duration,
    pub(crate) max_restarts: u32,
    pub(crate) restart_window: Option<Duration>,
}

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

const DEFAULT: Rules = Rules {
    stop_signal: Signal::Terminate,
    grace: Grace(Some(seconds(10))),
    max_grace: None,
    restart: Restart::Never,
    restart_delay: Duration::from_millis(100),
    max_restart_delay: seconds(30),
    restart_reset: seconds(10),
    max_restarts: 5,
    restart_window: None,
};

impl Policy {
    fn rules(self) -> Rules {
        match self {
            Self::Docker => Rules { max_restart_delay: seconds(60), max_restarts: u32::MAX, ..DEFAULT },
            Self::Kubernetes => Rules {
                grace: Grace(Some(seconds(30))),
                restart: Restart::Always,
                restart_delay: seconds(10),
                max_restart_delay: seconds(5 * 60),
                restart_reset: seconds(10 * 60),
                max_restarts: u32::MAX,
                ..DEFAULT
            },
            Self::Systemd => Rules {
                grace: Grace(Some(seconds(90))),
                max_grace: Some(Grace(None)),
                max_restart_delay: DEFAULT.restart_delay,
                max_restarts: 4,
                restart_window: Some(seconds(10)),
                ..DEFAULT
            },
            Self::Lambda => Rules { grace: Grace(Some(seconds(2))), ..DEFAULT },
            Self::Pm2 => Rules {
                stop_signal: Signal::Interrupt,
                grace: Grace(Some(Duration::from_millis(1600))),
                restart: Restart::Always,
                restart_delay: Duration::ZERO,
                restart_reset: seconds(1),
                max_restarts: 15,
                ..DEFAULT
            },
        }
    }
}

impl Guest {
    /// Takes `policy`'s rules in place of any stop and restart settings of its own.
    pub fn adopt(&mut self, policy: Policy) {
        self.policy = Some(policy);
        (self.stop_signal, self.grace, self.max_grace, self.restart, self.max_restarts) = Default::default();
        (self.restart_delay, self.max_restart_delay, self.restart_reset, self.restart_window) =
            Default::default();
    }

    /// Its `grace`, or else its policy's or the default. With `none`, that is [`Duration::MAX`].
    pub fn drain_time(&self) -> Duration {
        self.rules().grace.or_forever()
    }

    pub(crate) fn rules(&self) -> Rules {
        let preset = self.policy.map_or(DEFAULT, Policy::rules);
        let restart_delay = self.restart_delay.map_or(preset.restart_delay, |span| span.0);
        Rules {
            stop_signal: self.stop_signal.unwrap_or(preset.stop_signal),
            grace: self.grace.unwrap_or(preset.grace),
            max_grace: self.max_grace.or(preset.max_grace),
            restart: self.restart.unwrap_or(preset.restart),
            restart_delay,
            max_restart_delay: self
                .max_restart_delay
                .map_or(preset.max_restart_delay.max(restart_delay), |span| span.0),
            restart_reset: self.restart_reset.map_or(preset.restart_reset, |span| span.0),
            max_restarts: self.max_restarts.unwrap_or(preset.max_restarts),
            restart_window: self.restart_window.map(|span| span.0).or(preset.restart_window),
        }
    }
}
