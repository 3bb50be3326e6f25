//! Timed events: `TERM@200ms`, `KILL@fuel:5000`, `ENOSPC:lasting@call:12`.

use std::fmt;
use std::str::FromStr;

use super::text::{count, invalid, keywords, suggest, written_as_text};
use super::{InvalidSetting, Span};
use crate::Signal;

/// Something done to a guest, and when. Each fires once in a run, however many lives the guest has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Trigger {
    /// What is done.
    pub stimulus: Stimulus,
    /// When it is done.
    pub when: When,
}

/// What can be done to a guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stimulus {
    /// A signal.
    Signal(Signal),
    /// `STOP`: the guest's own `stop-signal`, as its platform would send.
    Stop,
    /// `POWER` or `POWER:N`: the machine loses power. `N` chooses among the disks that can be
    /// left, where 0 keeps only what was synced; without it the seed chooses. Simulated only.
    Power(Option<u64>),
    /// A fault that the guest lives through. Simulated only.
    Fault(Fault),
}

/// A fault that does not itself end the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// `EIO` or `ENOSPC`: the next file operation that can fail this way does.
    Io {
        /// The error that the guest sees.
        error: IoError,
        /// With `:lasting`, so does every later one in that life.
        lasting: bool,
    },
    /// `NOMEM`: the next growth of a memory is refused, and so is any retry before the next host call.
    Memory,
    /// `FREEZE:5s`: the guest does not run for this long, while its clock and deadline do.
    Freeze(Span),
}

keywords! {
    /// An error that can be injected into file operations.
    pub enum IoError {
        /// The device failed.
        Io = "EIO",
        /// The disk is full.
        NoSpace = "ENOSPC",
    }
}

/// A moment in a guest's run. Time, fuel and calls add up over its lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum When {
    /// `200ms`: this long after the first instantiation.
    Time(Span),
    /// `ready` or `ready+50ms`: this long after it is first ready.
    Ready(Span),
    /// `done` or `done+1s`: this long after the guests are ready and every scripted client has done its work.
    Done(Span),
    /// `fuel:5000`: once it has burned this much fuel.
    Fuel(u64),
    /// `call:12`: just before this host call, counting from 1. Simulated only.
    Call(u64),
    /// `exit`: once every guest has ended. Only for a power loss.
    Exit,
}

impl Trigger {
    /// Whether only the simulated world can do this.
    pub(crate) fn needs_simulation(&self) -> bool {
        !matches!(self.stimulus, Stimulus::Signal(_) | Stimulus::Stop) || matches!(self.when, When::Call(_))
    }
}

impl FromStr for Trigger {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let Some((stimulus, when)) = text.split_once('@') else {
            let stimulus: Stimulus = text.parse()?;
            invalid!("`{text}` does not say when; write `{stimulus}@200ms` or `{stimulus}@ready`")
        };
        match (stimulus.trim().parse()?, when.trim().parse()?) {
            (stimulus @ (Stimulus::Signal(_) | Stimulus::Stop | Stimulus::Fault(_)), When::Exit) => {
                invalid!("{stimulus} cannot reach a guest that has ended; only POWER can come `@exit`")
            }
            (stimulus, when) => Ok(Self { stimulus, when }),
        }
    }
}

impl FromStr for Stimulus {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        const FAULTS: [&str; 6] = ["STOP", "POWER", "EIO", "ENOSPC", "NOMEM", "FREEZE"];
        let (name, detail) = text.split_once(':').map_or((text, None), |(name, detail)| (name, Some(detail)));
        let name = name.to_ascii_uppercase();
        let io = |error| match detail {
            None | Some("lasting") => Ok(Self::Fault(Fault::Io { error, lasting: detail.is_some() })),
            Some(_) => invalid!("`{text}` is not known; did you mean `{name}:lasting`?"),
        };
        match (name.as_str(), detail) {
            ("STOP", None) => Ok(Self::Stop),
            ("POWER", choice) => Ok(Self::Power(choice.map(count).transpose()?)),
            ("EIO", _) => io(IoError::Io),
            ("ENOSPC", _) => io(IoError::NoSpace),
            ("NOMEM", None) => Ok(Self::Fault(Fault::Memory)),
            ("FREEZE", Some(span)) => Ok(Self::Fault(Fault::Freeze(span.parse()?))),
            ("FREEZE", None) => invalid!("`{text}` needs a length, as in `FREEZE:5s`"),
            _ => text.parse().map(Self::Signal).or_else(|_| {
                let names = [&Signal::ALL.map(Signal::name)[..], &FAULTS].concat();
                invalid!("`{text}` is not a signal; {}", suggest(name.trim_start_matches("SIG"), &names))
            }),
        }
    }
}

impl FromStr for When {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        if !text.starts_with(char::is_alphabetic) {
            return text.parse().map(Self::Time);
        }
        let (word, rest) = text.split_at(text.find([':', '+']).unwrap_or(text.len()));
        match (word.trim().to_ascii_lowercase().as_str(), rest.split_at_checked(1)) {
            ("ready", None) => Ok(Self::Ready(Span::default())),
            ("ready", Some(("+", delay))) => delay.trim().parse().map(Self::Ready),
            ("done", None) => Ok(Self::Done(Span::default())),
            ("done", Some(("+", delay))) => delay.trim().parse().map(Self::Done),
            ("fuel", Some((":", fuel))) => count(fuel).map(Self::Fuel),
            ("call", Some((":", call))) => count(call).map(Self::Call),
            ("exit", None) => Ok(Self::Exit),
            _ => invalid!(
                "`{text}` is not a moment; {}",
                suggest(text, &["200ms", "ready", "ready+50ms", "done", "fuel:5000", "call:12", "exit"])
            ),
        }
    }
}

impl fmt::Display for Trigger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.stimulus, self.when)
    }
}

impl fmt::Display for Stimulus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal(signal) => signal.fmt(f),
            Self::Stop => f.write_str("STOP"),
            Self::Power(None) => f.write_str("POWER"),
            Self::Power(Some(choice)) => write!(f, "POWER:{choice}"),
            Self::Fault(Fault::Io { error, lasting }) => {
                write!(f, "{error}{}", if *lasting { ":lasting" } else { "" })
            }
            Self::Fault(Fault::Memory) => f.write_str("NOMEM"),
            Self::Fault(Fault::Freeze(span)) => write!(f, "FREEZE:{span}"),
        }
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => time.fmt(f),
            Self::Ready(delay) if delay.0.is_zero() => f.write_str("ready"),
            Self::Ready(delay) => write!(f, "ready+{delay}"),
            Self::Done(delay) if delay.0.is_zero() => f.write_str("done"),
            Self::Done(delay) => write!(f, "done+{delay}"),
            Self::Fuel(fuel) => write!(f, "fuel:{fuel}"),
            Self::Call(call) => write!(f, "call:{call}"),
            Self::Exit => f.write_str("exit"),
        }
    }
}

written_as_text!(Trigger, "a signal and a moment, such as \"TERM@200ms\" or \"KILL@ready+1s\"");
written_as_text!(Stimulus, "a signal or fault, such as \"TERM\" or \"ENOSPC\"");
