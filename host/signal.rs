//! The signals that a guest can be sent.

use std::fmt;
use std::str::FromStr;

use crate::scenario::InvalidSetting;
use crate::scenario::text::{invalid, suggest, written_as_text};

/// A signal, numbered as on Linux whatever the host is, so that statuses are the same everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Signal {
    /// `HUP`: by convention, reload.
    Hangup = 1,
    /// `INT`: Ctrl-C.
    Interrupt = 2,
    /// `QUIT`: Ctrl-\\.
    Quit = 3,
    /// `KILL`: no guest can listen for it.
    Kill = 9,
    /// `USR1`.
    User1 = 10,
    /// `USR2`.
    User2 = 12,
    /// `PIPE`: nobody reads the guest's standard output any more. No guest can listen for it.
    Pipe = 13,
    /// `TERM`: the polite request to stop.
    Terminate = 15,
}

impl Signal {
    /// Every signal.
    pub const ALL: [Self; 8] = [
        Self::Terminate,
        Self::Interrupt,
        Self::Quit,
        Self::Hangup,
        Self::User1,
        Self::User2,
        Self::Kill,
        Self::Pipe,
    ];

    /// The signals that a guest can listen for, in the order of their WIT `enum`.
    pub(crate) const CATCHABLE: [Self; 6] =
        [Self::Hangup, Self::Interrupt, Self::Quit, Self::Terminate, Self::User1, Self::User2];

    /// The name without `SIG`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Hangup => "HUP",
            Self::Interrupt => "INT",
            Self::Quit => "QUIT",
            Self::Kill => "KILL",
            Self::User1 => "USR1",
            Self::User2 => "USR2",
            Self::Pipe => "PIPE",
            Self::Terminate => "TERM",
        }
    }

    /// The status of a guest that dies of this signal.
    pub const fn status(self) -> u8 {
        128 + self as u8
    }

    /// Whether this asks a guest to stop, and so starts the drain of one that hears it.
    pub const fn is_stop(self) -> bool {
        matches!(self, Self::Terminate | Self::Interrupt | Self::Quit)
    }
}

impl FromStr for Signal {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let upper = text.to_ascii_uppercase();
        let name = upper.strip_prefix("SIG").unwrap_or(&upper);
        match Self::ALL.into_iter().find(|signal| signal.name() == name || text.parse() == Ok(*signal as u8))
        {
            Some(signal) => Ok(signal),
            None => invalid!("`{text}` is not a signal; {}", suggest(name, &Self::ALL.map(Self::name))),
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

written_as_text!(Signal, "a signal such as \"TERM\"");
