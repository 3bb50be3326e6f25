//! Checks that steps happen in order, as events go by.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use serde_json::Value;

use super::Failure;
use crate::record::{Event, Kind, Stream};
use crate::scenario::expect::Step;

/// How much of what happened instead a failure shows.
const MAX_SHOWN: usize = 20;
/// A line that has not ended by this length is cut there.
const MAX_LINE_BYTES: usize = 64 * 1024;

pub(super) struct Order<'a> {
    steps: &'a [Step],
    met: usize,
    /// The latest things that happened since a step was last met.
    since: VecDeque<Step>,
    unfinished_lines: HashMap<(Arc<str>, Stream), Vec<u8>>,
}

impl<'a> Order<'a> {
    pub(super) fn new(steps: &'a [Step]) -> Self {
        Self { steps, met: 0, since: VecDeque::new(), unfinished_lines: HashMap::new() }
    }

    pub(super) fn see(&mut self, event: &Event) {
        if self.met == self.steps.len() {
            return;
        }
        match (&event.kind, &event.guest) {
            (Kind::Output { stream, bytes }, Some(guest)) => {
                for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
                    let line = self.unfinished_lines.entry((guest.clone(), *stream)).or_default();
                    line.extend(piece);
                    if piece.ends_with(b"\n") || line.len() >= MAX_LINE_BYTES {
                        self.end_line(guest, *stream);
                    }
                }
                return;
            }
            (Kind::Ended(_), Some(guest)) => {
                [Stream::Stdout, Stream::Stderr].into_iter().for_each(|stream| self.end_line(guest, stream))
            }
            _ => {}
        }
        self.happened(step_of(event));
    }

    fn end_line(&mut self, guest: &Arc<str>, stream: Stream) {
        if let Some(line) = self.unfinished_lines.remove(&(guest.clone(), stream)) {
            let text = String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).into();
            self.happened(Step::Line { guest: guest.to_string(), text });
        }
    }

    fn happened(&mut self, happening: Step) {
        if self.steps.get(self.met).is_some_and(|step| satisfies(&happening, step)) {
            self.met += 1;
            self.since.clear();
        } else {
            self.since.push_back(happening);
            self.since.drain(..self.since.len().saturating_sub(MAX_SHOWN));
        }
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        let missed = self.steps.get(self.met)?;
        let after = self.steps[..self.met].last().map(|step| format!(", after `{step}`")).unwrap_or_default();
        let instead: String = self.since.iter().map(|step| format!("\n{step}")).collect();
        let actual = if instead.is_empty() { "nothing more".into() } else { format!("only{instead}") };
        Some(Failure::new(
            format!("step {} of the order", self.met + 1),
            format!("`{missed}`{after}"),
            actual,
        ))
    }
}

/// An event with its plain values. Times are left out, as no real run repeats them.
fn step_of(event: &Event) -> Step {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(&event.kind) else {
        return Step::Line { guest: String::new(), text: String::new() };
    };
    let name = fields.remove("event").and_then(|name| name.as_str().map(String::from)).unwrap_or_default();
    let is_telling = |key: &str| match event.kind {
        Kind::Ended(_) => ["cause", "status", "signal", "deadline"].contains(&key),
        _ => !key.ends_with("_ns"),
    };
    let values = fields.into_iter().filter(|(key, _)| is_telling(key)).filter_map(|(_, value)| match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    });
    Step::Event { guest: event.guest.as_deref().map(String::from), event: name, values: values.collect() }
}

fn satisfies(happening: &Step, step: &Step) -> bool {
    match (happening, step) {
        (
            Step::Event { guest, event, values },
            Step::Event { guest: whose, event: which, values: wanted },
        ) => {
            let has = |word: &String| {
                values.iter().flat_map(|value| value.split_whitespace()).any(|value| value == word)
            };
            (whose.is_none() || whose == guest) && which == event && wanted.iter().all(has)
        }
        _ => happening == step,
    }
}
