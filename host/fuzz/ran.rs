//! One act as it went, and the questions that oracles ask of it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;

use super::files::Biographies;
use crate::Signal;
use crate::record::request::{self, Outcome};
use crate::record::{Cause, Deadline, Ending, Event, Kind, Stream};
use crate::sim::disk::Disk;
use crate::sim::trace::Trace;
use crate::sim::{Execution, Inspection};

#[derive(Debug)]
pub(super) struct Ran {
    pub(super) events: Vec<Event>,
    pub(super) trace: Trace,
    /// The disk with its log, as it was before any power loss.
    pub(super) disk: Arc<Disk>,
    /// What a power loss left of it.
    after_power_loss: Option<Disk>,
    pub(super) cause: Cause,
    pub(super) fuel: u64,
    pub(super) overran: bool,
    files: OnceLock<Arc<Biographies>>,
    output: OnceLock<Output>,
}

/// All standard output, with how much of it and how many answers there were before each event.
#[derive(Debug)]
struct Output {
    stdout: Bytes,
    before: Vec<(usize, u64)>,
}

impl Ran {
    pub(super) fn new(events: Vec<Event>, execution: Execution, inspection: Inspection) -> Self {
        let Inspection { trace, before_power_loss, fuel, overran } = inspection;
        let (disk, after_power_loss) = match before_power_loss {
            Some(before) => (before, Some(execution.disk)),
            None => (execution.disk, None),
        };
        let cause = if after_power_loss.is_some() { Cause::PowerLoss } else { execution.outcome.cause };
        Self {
            events,
            trace,
            disk: Arc::new(disk),
            after_power_loss,
            cause,
            fuel,
            overran,
            files: OnceLock::new(),
            output: OnceLock::new(),
        }
    }

    /// The disk that it left.
    pub(super) fn left(&self) -> &Disk {
        self.after_power_loss.as_ref().unwrap_or(&self.disk)
    }

    /// The same, for the next act to start on.
    pub(super) fn next_disk(&self) -> Disk {
        self.after_power_loss.clone().unwrap_or_else(|| self.disk.continued())
    }

    pub(super) fn files(&self) -> &Arc<Biographies> {
        self.files.get_or_init(|| Arc::new(Biographies::of(self)))
    }

    pub(super) fn duration(&self) -> Duration {
        self.events.last().map_or(Duration::ZERO, |event| event.at)
    }

    pub(super) fn lives(&self) -> u64 {
        self.endings().count() as u64
    }

    pub(super) fn has(&self, is: impl Fn(&Kind) -> bool) -> bool {
        self.events.iter().any(|event| is(&event.kind))
    }

    /// Each guest's name and ending.
    pub(super) fn endings(&self) -> impl Iterator<Item = (&Arc<str>, &Ending)> {
        self.events.iter().filter_map(|event| match (&event.guest, &event.kind) {
            (Some(guest), Kind::Ended(ending)) => Some((guest, &**ending)),
            _ => None,
        })
    }

    /// The events of one guest, with their positions among all.
    pub(super) fn events_of<'a>(&'a self, guest: &'a str) -> impl Iterator<Item = (usize, &'a Kind)> {
        let events =
            self.events.iter().enumerate().filter(move |(_, event)| event.guest.as_deref() == Some(guest));
        events.map(|(index, event)| (index, &event.kind))
    }

    /// The positions of the TERM, INT and QUIT signals that a guest was sent.
    pub(super) fn stops<'a>(&'a self, guest: &'a str) -> impl Iterator<Item = usize> {
        self.events_of(guest)
            .filter(|(_, kind)| matches!(kind, Kind::Signal { signal, .. } if signal.is_stop()))
            .map(|(index, _)| index)
    }

    /// The position of the closing stop, if one had to be sent.
    pub(super) fn closing(&self) -> Option<usize> {
        self.events.iter().position(|event| matches!(event.kind, Kind::Closing { .. }))
    }

    /// Whether the guests ended with no request to stop.
    pub(super) fn ended_unasked(&self) -> bool {
        !self.has(|kind| matches!(kind, Kind::Signal { signal, .. } if signal.is_stop()))
    }

    pub(super) fn failed_unasked(&self) -> bool {
        let is_too_slow =
            matches!(self.cause, Cause::Watchdog | Cause::Deadline { deadline: Deadline::Start });
        (is_too_slow || matches!(self.cause, Cause::Exit { code: 1.. } | Cause::Trap(_)))
            && self.ended_unasked()
    }

    /// The guests that were sent KILL, be it as a fault or by the scenario.
    pub(super) fn killed(&self) -> impl Iterator<Item = &str> {
        let kills = self
            .events
            .iter()
            .filter(|event| matches!(event.kind, Kind::Signal { signal: Signal::Kill, .. }));
        kills.filter_map(|event| event.guest.as_deref())
    }

    pub(super) fn succeeded(&self) -> bool {
        self.cause == Cause::Exit { code: 0 }
    }

    /// Whether it succeeded, or died of the closing stop, which is no failure.
    pub(super) fn ended_well(&self) -> bool {
        self.succeeded() || (self.closing().is_some() && self.ended_by_a_stop())
    }

    /// Whether it succeeded, or heard one request to stop and then ended as that signal would have ended it.
    pub(super) fn ended_in_order(&self) -> bool {
        let stops = self.events.iter().filter_map(|event| match event.kind {
            Kind::Signal { signal, heard } if signal.is_stop() => Some(heard),
            _ => None,
        });
        match stops.collect::<Vec<_>>()[..] {
            [] => self.succeeded(),
            [heard] => heard && (self.succeeded() || self.ended_by_a_stop()),
            // A second signal may force an exit.
            _ => false,
        }
    }

    fn ended_by_a_stop(&self) -> bool {
        let status = self.cause.status();
        self.has(|kind| matches!(kind, Kind::Signal { signal, .. } if signal.is_stop() && signal.status() == status))
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = (usize, &request::Ended)> {
        self.events.iter().enumerate().filter_map(|(index, event)| match &event.kind {
            Kind::RequestEnded(request) => Some((index, request)),
            _ => None,
        })
    }

    pub(super) fn output(&self, wanted: Stream) -> Vec<u8> {
        let pieces = self.events.iter().filter_map(|event| match &event.kind {
            Kind::Output { stream, bytes } if *stream == wanted => Some(&bytes[..]),
            _ => None,
        });
        pieces.collect::<Vec<_>>().concat()
    }

    /// The standard output and the number of successful answers among the first `events` events.
    pub(super) fn acknowledged(&self, events: usize) -> (Bytes, u64) {
        let output = self.output.get_or_init(|| {
            let mut before = vec![(0, 0)];
            for event in &self.events {
                let (length, answered) = before[before.len() - 1];
                before.push(match &event.kind {
                    Kind::Output { stream: Stream::Stdout, bytes } => (length + bytes.len(), answered),
                    Kind::RequestEnded(request) => {
                        (length, answered + u64::from(is_answered_below(request, 400)))
                    }
                    _ => (length, answered),
                });
            }
            Output { stdout: self.output(Stream::Stdout).into(), before }
        });
        let (length, answered) = output.before[events.min(self.events.len())];
        (output.stdout.slice(..length), answered)
    }

    /// The last few things said on standard error, to quote in a finding.
    pub(super) fn last_words(&self) -> String {
        let pieces = self.events.iter().filter_map(|event| match &event.kind {
            Kind::Output { stream: Stream::Stderr, bytes } => Some((&event.guest, &bytes[..])),
            _ => None,
        });
        // The lines of several guests interleave, so only one is quoted.
        let speaker = pieces.clone().next_back().map(|(guest, _)| guest);
        let stderr: Vec<_> = pieces
            .filter(|(guest, _)| Some(*guest) == speaker)
            .flat_map(|(_, bytes)| bytes)
            .copied()
            .collect();
        let text = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(600)..]);
        let lines: Vec<_> =
            text.lines().filter(|line| !line.trim().is_empty() && !line.contains("RUST_BACKTRACE")).collect();
        match lines[lines.len().saturating_sub(2)..].join(" ") {
            words if words.is_empty() => words,
            words => format!(" It said: {words}"),
        }
    }
}

/// Whether a whole reply came, whose status, if it has one, is under `limit`.
pub(super) fn is_answered_below(request: &request::Ended, limit: u16) -> bool {
    matches!(request.outcome, Outcome::Answered { status, .. } if status.is_none_or(|status| status < limit))
}
