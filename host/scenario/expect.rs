//! What a scenario should do, for `winddown test`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::file::reworded;
use super::text::{invalid, keywords, written_as_text};
use super::{InvalidSetting, Span};
use crate::record::Kind;

/// The `[expect]` table: what the run as a whole should do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OfRun {
    /// The run's status. Without it, each guest must exit 0 unless its own status or cause is expected.
    pub status: Option<u8>,
    /// Things that happen in this order, with anything else in between.
    pub order: Vec<Step>,
    /// How many requests of scripted clients get a whole reply.
    pub answered_requests: Option<u64>,
    /// How many are sent whole and then dropped.
    pub lost_requests: Option<u64>,
    /// The `checks.always` that fail. Any other that does fails the test.
    pub failed_checks: Vec<String>,
}

/// A `[guest.expect]` table: what one guest should do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct OfGuest {
    /// The status of its last life.
    pub status: Option<u8>,
    /// How its last life ends.
    pub cause: Option<Cause>,
    /// How many lives it has.
    pub lives: Option<u32>,
    /// All of its standard output.
    pub stdout: Option<String>,
    /// All of its standard error.
    pub stderr: Option<String>,
    /// Pieces of text that its standard output holds.
    pub stdout_contains: Vec<String>,
    /// Pieces of text that its standard error holds.
    pub stderr_contains: Vec<String>,
    /// Files at the end, by its paths for them: their text, or whether they exist.
    pub files: BTreeMap<String, Contents>,
    /// How many `work` tasks it loses, over all its lives.
    pub lost_tasks: Option<u64>,
    /// The least that its last life's drain takes.
    pub min_drain: Option<Span>,
    /// The most that its last life's drain takes.
    pub max_drain: Option<Span>,
}

keywords! {
    /// The `cause` of an ending.
    pub enum Cause {
        /// The guest exited.
        Exit = "exit",
        /// It trapped.
        Trap = "trap",
        /// It died of a signal.
        Signal = "signal",
        /// It was killed at a deadline.
        Deadline = "deadline",
        /// It missed its heartbeat.
        Watchdog = "watchdog",
        /// The machine lost power.
        PowerLoss = "power-loss",
    }
}

/// What a file should be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a file's text, or `true` or `false` for whether it exists")]
pub enum Contents {
    /// It exists, or it does not.
    Exists(bool),
    /// It holds exactly this.
    Text(String),
}

/// One thing that happens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// `server: listening`: a guest writes this whole line, to either output.
    Line {
        /// The guest's name.
        guest: String,
        /// The line, without its end.
        text: String,
    },
    /// `server signal TERM`: an event.
    Event {
        /// The name of the guest that it happens to, if that matters.
        guest: Option<String>,
        /// The record's name for it.
        event: String,
        /// Each must be the value of one of its keys.
        values: Vec<String>,
    },
}

impl Step {
    pub(super) fn guest(&self) -> Option<&str> {
        match self {
            Self::Line { guest, .. } => Some(guest),
            Self::Event { guest, .. } => guest.as_deref(),
        }
    }
}

/// Asks the record's own reader, so that there is no second list of events to keep up.
fn check_event(name: &str) -> Result<(), InvalidSetting> {
    match serde_json::from_value::<Kind>(serde_json::json!({ "event": name }))
        .map_err(|error| error.to_string())
    {
        Err(message) if message.starts_with("unknown variant") => {
            invalid!("{}", reworded(&message).replacen("value", "event", 1))
        }
        _ => Ok(()),
    }
}

impl FromStr for Step {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        if let Some((guest, line)) = text.split_once(": ").filter(|(guest, _)| !guest.contains(' ')) {
            return Ok(Self::Line { guest: guest.into(), text: line.into() });
        }
        let words: Vec<_> = text.split_whitespace().collect();
        let (guest, event, values) = match words[..] {
            [] => {
                invalid!("a step is empty; write one such as `server signal TERM` or `server: some output`")
            }
            [guest, event, ref values @ ..] if check_event(event).is_ok() || check_event(guest).is_err() => {
                (Some(guest), event, values)
            }
            [event, ref values @ ..] => (None, event, values),
        };
        check_event(event)?;
        Ok(Self::Event {
            guest: guest.map(Into::into),
            event: event.into(),
            values: values.iter().map(ToString::to_string).collect(),
        })
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Line { guest, text } => write!(f, "{guest}: {text}"),
            Self::Event { guest, event, values } => f.write_str(
                &guest.iter().chain([event]).chain(values).map(String::as_str).collect::<Vec<_>>().join(" "),
            ),
        }
    }
}

written_as_text!(
    Step,
    "an event such as \"server signal TERM\", or a line of output such as \"server: listening\""
);
