//! The phrases that reports are made of.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use crate::record::request::Outcome;
use crate::record::{Cause, Deadline, Event, Frame, Limit, LockState, Maker, Polled, SocketState, Thing};
use crate::scenario::Size;

/// Text from a guest or a user, with all that could steer a terminal or disguise a line escaped.
#[derive(Clone, Copy, Debug)]
pub struct Plain<'a>(pub &'a str);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.0.split_inclusive(is_unsafe).try_for_each(|piece| match piece.char_indices().next_back() {
            Some((at, last)) if is_unsafe(last) => write!(f, "{}{}", &piece[..at], last.escape_default()),
            _ => f.write_str(piece),
        })
    }
}

fn is_unsafe(character: char) -> bool {
    let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let breaks_xml = matches!(character, '\u{fffe}' | '\u{ffff}');
    character.is_control() || reorders || breaks_xml
}

/// A duration to about three figures.
pub(super) fn roughly(duration: Duration) -> String {
    let (value, unit) = match duration.as_nanos() {
        0 => return "0s".into(),
        1..1_000 => return format!("{}ns", duration.as_nanos()),
        1_000..999_500 => (duration.as_secs_f64() * 1e6, "µs"),
        999_500..999_500_000 => (duration.as_secs_f64() * 1e3, "ms"),
        999_500_000..120_000_000_000 => (duration.as_secs_f64(), "s"),
        _ => {
            let whole =
                humantime::format_duration(Duration::from_secs(duration.as_secs_f64().round() as u64));
            return whole.to_string().split(' ').take(2).collect::<Vec<_>>().join(" ");
        }
    };
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    let number = format!("{value:.decimals$}");
    let number = if decimals > 0 { number.trim_end_matches('0').trim_end_matches('.') } else { &number };
    format!("{number}{unit}")
}

pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn limit(limit: Limit) -> String {
    match limit {
        Limit::MaxMemory(bytes) => format!("--max-memory {}", Size(bytes)),
        Limit::MaxHandles(handles) => format!("--max-handles {handles}"),
        Limit::Buffers(bytes) => format!("{} of buffers, which --max-memory raises", Size(bytes)),
        Limit::Descriptors(count) => format!("{count} files and sockets, which `ulimit -n` raises"),
        Limit::TableElements(count) => format!("{count} elements in a table"),
    }
}

/// What a guest did, to follow its name.
pub(crate) fn cause(cause: &Cause) -> String {
    match cause {
        Cause::Exit { .. } => "exited".into(),
        Cause::Trap(trap) => format!("trapped: {}", Plain(&trap.message)),
        Cause::Signal { signal } => format!("died of {signal}"),
        Cause::Deadline { deadline: Deadline::Grace } => "was killed at its deadline".into(),
        Cause::Deadline { deadline: Deadline::Fuel } => "was killed at its fuel deadline".into(),
        Cause::Deadline { deadline: Deadline::Start } => "was killed, as it was not ready in time".into(),
        Cause::Deadline { deadline: Deadline::Call } => "was killed, as a call ran out of time".into(),
        Cause::Deadline { deadline: Deadline::CallFuel } => "was killed, as a call ran out of fuel".into(),
        Cause::Deadline { deadline: Deadline::Horizon } => {
            "was still running at the simulation's horizon".into()
        }
        Cause::Deadline { deadline: Deadline::Stuck } => "is stuck in a wait that nothing can end".into(),
        Cause::Watchdog => "was killed by the watchdog, as its heartbeat had stopped".into(),
        Cause::PowerLoss => "lost power".into(),
    }
}

pub(super) fn held_by(holder: Option<&str>) -> String {
    holder.map(|holder| format!(", held by {}", Plain(holder))).unwrap_or_default()
}

pub(super) fn polled(Polled { path, duration, maker, .. }: &Polled) -> String {
    let origin = match maker {
        Maker::Missing => "it does not exist".into(),
        Maker::Guest { guest, age, dead_for: None, .. } => {
            format!("{} made it {} ago and is still alive", Plain(guest), roughly(*age))
        }
        Maker::Guest { guest, life, age, dead_for: Some(time) } => {
            let (guest, age, time) = (Plain(guest), roughly(*age), roughly(*time));
            format!("{guest} (life {life}) made it {age} ago and has been dead for {time}")
        }
        Maker::BeforeTheRun { age } => format!("it was there before the run and is {} old", roughly(*age)),
        Maker::Unknown { age } => {
            format!("it is {} old, and no other guest of this run made it", roughly(*age))
        }
    };
    format!("Polling {} for {}: {origin}.", Plain(path), roughly(*duration))
}

pub(super) fn outcome(outcome: &Outcome) -> String {
    match outcome {
        Outcome::Answered { status: Some(status), .. } => format!("was answered with {status}"),
        Outcome::Answered { status: None, reply } => format!("was answered with \"{}\"", Plain(reply)),
        Outcome::Refused => "was refused".into(),
        Outcome::Reset => "was reset".into(),
        Outcome::Closed => "was closed with no reply".into(),
        Outcome::CutShort => "was closed in the middle of its reply".into(),
        Outcome::TimedOut => "timed out".into(),
        Outcome::Aborted => "was aborted, as scripted".into(),
        Outcome::Malformed { reason } => format!("got a malformed reply: {}", Plain(reason)),
        Outcome::Failed { reason } => format!("failed: {}", Plain(reason)),
        Outcome::Unanswered => "was never answered".into(),
    }
}

pub(super) fn frame(frame: &Frame) -> String {
    let place = frame.file.as_deref().map(|file| match frame.line {
        Some(line) => format!("{}:{line}", Plain(file)),
        None => Plain(file).to_string(),
    });
    match (frame.function.as_deref().map(Plain), place) {
        (Some(function), Some(place)) => format!("{function} ({place})"),
        (Some(function), None) => function.to_string(),
        (None, place) => place.unwrap_or_else(|| "an unknown place".into()),
    }
}

/// What a thing is at the time `now`.
pub(super) fn thing(thing: &Thing, now: Duration) -> String {
    match thing {
        Thing::Timer { due } if *due >= now => format!("timer due in {}", roughly(*due - now)),
        Thing::Timer { due } => format!("timer that was due {} ago", roughly(now - *due)),
        Thing::Socket { state, local, remote } => {
            let (noun, before_local) = match state {
                SocketState::Unconnected => ("TCP socket", "on"),
                SocketState::Listening => ("TCP socket listening", "on"),
                SocketState::Connecting => ("TCP socket connecting", "from"),
                SocketState::Connected => ("TCP connection", "from"),
                SocketState::Datagram => ("UDP socket", "on"),
            };
            let local = local.map(|local| format!(" {before_local} {local}")).unwrap_or_default();
            format!("{noun}{local}{}", remote.map(|remote| format!(" to {remote}")).unwrap_or_default())
        }
        Thing::File { path } => format!("file {}", Plain(path)),
        Thing::Task { label } => format!("task \"{}\"", Plain(label)),
        Thing::Activity { label } => Plain(label).to_string(),
        Thing::Lock { name, state, .. } => match state {
            LockState::Waiting { holder } => {
                format!("claim on lock \"{}\"{}", Plain(name), held_by(holder.as_deref()))
            }
            LockState::Held => format!("lock \"{}\"", Plain(name)),
            LockState::Expired => format!("lock \"{}\", whose lease has run out", Plain(name)),
        },
        Thing::Lookup { name } => format!("lookup of {}", Plain(name)),
        Thing::Signals => "the next signal".into(),
        Thing::Stdin => "reading stdin".into(),
        Thing::Stdout => "writing to stdout, which nobody is reading".into(),
        Thing::Stderr => "writing to stderr, which nobody is reading".into(),
    }
}

/// Whom an event happened to and a space, or nothing if it concerns the whole run.
pub(super) fn subject(event: &Event) -> String {
    match (&event.guest, event.instance) {
        (None, _) => String::new(),
        (Some(guest), None) => format!("{} ", Plain(guest)),
        (Some(guest), Some(instance)) => format!("{} #{instance} ", Plain(guest)),
    }
}
