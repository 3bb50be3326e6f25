//! A run as lanes of bars and marks over time, and as a list of steps. Every view of it draws this.

mod lane;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::lane::{Activity, Bar, Fate, Group, Lane, Mark, Role, Symbol};
use super::Terminal;
use super::text::unstyled;
use super::words::{self, Plain};
use crate::record::{Event, Kind, Stream};

/// A run's events, arranged for drawing. It takes them in any state: damaged, unfinished or out of order.
///
/// ```
/// use winddown::report::Timeline;
/// use winddown::scenario::{Guest, Scenario};
/// use winddown::sim::{Plan, Simulator};
///
/// let scenario = Scenario::from(Guest::new("guests/prebuilt/drain.wasm"));
/// let mut timeline = Timeline::default();
/// Simulator::new(&scenario, &winddown::Loader::default())?
///     .execute(&Plan::default().send("TERM@300ms".parse()?), |events| timeline.extend(events))?;
/// assert!(timeline.render().contains("v TERM"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct Timeline {
    lanes: Vec<Lane>,
    positions: HashMap<(Role, Arc<str>), usize>,
    pub(super) steps: Vec<Step>,
    pub(super) end: Duration,
    writing: Option<OpenLine>,
}

/// A line of output that is the last step, and has not ended yet.
#[derive(Debug)]
struct OpenLine {
    guest: Arc<str>,
    stream: Stream,
    /// Its last bytes, if they are not a whole character. One replacement character stands for them.
    undecoded: Vec<u8>,
}

/// One event, or one line of output, in words that are safe to print.
#[derive(Debug)]
pub(super) struct Step {
    pub(super) at: Duration,
    pub(super) text: String,
    pub(super) details: Vec<String>,
    pub(super) tone: Tone,
    /// Whether a short telling of the run needs it.
    pub(super) is_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tone {
    Plain,
    Good,
    Notice,
    Bad,
}

/// A time, and the step that took place then, which tells apart things that happen at once.
#[derive(Clone, Copy, Debug)]
pub(super) struct Moment {
    pub(super) at: Duration,
    pub(super) step: usize,
}

impl Timeline {
    /// Adds the next event.
    pub fn push(&mut self, event: &Event) {
        self.end = self.end.max(event.at);
        if let (Kind::Output { stream, bytes }, Some(guest)) = (&event.kind, &event.guest) {
            return self.push_output(guest, *stream, bytes, event.at);
        }
        let now = Moment { at: event.at, step: self.steps.len() };
        match (&event.kind, &event.guest) {
            (Kind::RequestSent(sent), _) => self.lane(Role::Client, &sent.client).see(&event.kind, now),
            (Kind::RequestEnded(ended), _) => self.lane(Role::Client, &ended.client).see(&event.kind, now),
            (Kind::RequestReceived(got), _) => self.lane(Role::Server, &got.server).see(&event.kind, now),
            (kind, Some(guest)) => self.lane(Role::Guest, guest).turn_to(event.instance).see(kind, now),
            (_, None) => {}
        }

        let (tone, headline, details) = Terminal::Live.parts(event);
        let subject = words::subject(event);
        let is_key = Terminal::Live.tells_of(event)
            || matches!(event.kind, Kind::Ended(_) | Kind::Started { life: 2.. } | Kind::LockGranted { .. });
        let details = details.iter().map(|line| unstyled(line)).collect();
        self.writing = None;
        self.steps.push(Step { at: event.at, text: subject + &unstyled(&headline), details, tone, is_key });
    }

    /// A guest writes in pieces of any size, and a reader wants lines.
    fn push_output(&mut self, guest: &Arc<str>, stream: Stream, bytes: &[u8], at: Duration) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let mut line = match self
                .writing
                .take()
                .filter(|open| open.guest == *guest && open.stream == stream)
            {
                Some(open) => open.undecoded,
                None if piece == b"\n" => continue,
                None => {
                    let text = format!("{}> ", Plain(guest));
                    self.steps.push(Step { at, text, details: Vec::new(), tone: Tone::Plain, is_key: true });
                    Vec::new()
                }
            };
            let Some(step) = self.steps.last_mut() else { return };
            if !line.is_empty() {
                step.text.pop();
            }
            line.extend(piece.strip_suffix(b"\n").unwrap_or(piece));
            step.text += &Plain(&String::from_utf8_lossy(&line)).to_string();
            let undecoded = line.utf8_chunks().last().map_or(Vec::new(), |chunk| chunk.invalid().into());
            self.writing =
                (!piece.ends_with(b"\n")).then(|| OpenLine { guest: guest.clone(), stream, undecoded });
        }
    }

    fn lane(&mut self, role: Role, name: &Arc<str>) -> &mut Lane {
        let position = *self.positions.entry((role, name.clone())).or_insert_with(|| {
            self.lanes.push(Lane::new(role, name));
            self.lanes.len() - 1
        });
        &mut self.lanes[position]
    }

    /// Guests, then clients, then servers, each in order of appearance.
    pub(super) fn lanes(&self) -> Vec<&Lane> {
        let mut lanes = Vec::from_iter(&self.lanes);
        lanes.sort_by_key(|lane| lane.role);
        lanes
    }

    /// How far through the run `at` is, from 0 to 1.
    pub(super) fn fraction(&self, at: Duration) -> f64 {
        if self.end.is_zero() { 0.0 } else { at.div_duration_f64(self.end).min(1.0) }
    }

    /// When a bar stops, which for one that is still open is the end of the record.
    pub(super) fn until(&self, bar: &Bar) -> Duration {
        bar.to.map_or(self.end, |to| to.at).max(bar.from.at)
    }

    /// Round times for an axis, from 0, of which there are at most six.
    pub(super) fn ticks(&self) -> Vec<Duration> {
        const MOST_GAPS: u32 = 5;
        let decades = std::iter::successors(Some(Duration::from_nanos(1)), |decade| decade.checked_mul(10));
        let mut gaps = decades.flat_map(|decade| [1, 2, 5].map(|times| decade.saturating_mul(times)));
        let gap = gaps.find(|gap| gap.saturating_mul(MOST_GAPS + 1) > self.end).unwrap_or(Duration::MAX);
        (0..=MOST_GAPS).filter_map(|index| gap.checked_mul(index)).filter(|tick| *tick <= self.end).collect()
    }
}

impl<'a> Extend<&'a Event> for Timeline {
    fn extend<I: IntoIterator<Item = &'a Event>>(&mut self, events: I) {
        events.into_iter().for_each(|event| self.push(event));
    }
}

impl<'a> FromIterator<&'a Event> for Timeline {
    fn from_iter<I: IntoIterator<Item = &'a Event>>(events: I) -> Self {
        let mut timeline = Self::default();
        timeline.extend(events);
        timeline
    }
}
