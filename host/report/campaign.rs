//! Findings and a campaign's summary, as text.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};

use super::Terminal;
use super::terminal::{BAD, DIM, NOTICE};
use super::text::unstyled;
use super::words::{self, Plain, count, roughly};
use crate::fuzz::{Finding, Injected, Kind, Report};
use crate::record::{self, Cause};
use crate::scenario::{Fault, Stimulus, When};

const GOOD: Style = AnsiColor::Green.on_default().bold();

impl Finding {
    /// What was injected and where, what went wrong, and the usual cure. It has ANSI styles, for `anstream`.
    pub fn render(&self) -> String {
        let (style, allowed) = if self.allowed { (NOTICE, " (allowed)") } else { (BAD, "") };
        let mut text = format!("{style}{}{allowed}:{style:#} {}\n", self.kind, Plain(&self.message));
        let mut row = |label: &str, line: &str| _ = writeln!(text, "  {DIM}{label:<6}{DIM:#} {line}");

        if self.faults.is_empty() {
            row("Fault", "none but the stop that closes every run");
        }
        let names_guests = self
            .events
            .iter()
            .filter_map(|event| event.guest.as_deref())
            .any(|guest| self.faults.iter().any(|fault| fault.guest != guest));
        for fault in &self.faults {
            row("Fault", &injected(fault, names_guests));
            fault.place.iter().for_each(|place| row("", &format!("in {}", words::frame(place))));
        }
        let is_telling = |cause: &Cause| match self.kind {
            Kind::Hang => matches!(cause, Cause::Deadline { .. }),
            Kind::Trap | Kind::CannotRestart => matches!(cause, Cause::Trap(_)),
            _ => false,
        };
        let suspects =
            self.events.iter().filter(|event| self.culprit.is_none() || event.guest == self.culprit);
        let ending = suspects.rev().find_map(|event| match &event.kind {
            record::Kind::Ended(ending) if is_telling(&ending.cause) => Some(Terminal::Live.details(event)),
            _ => None,
        });
        for (index, line) in ending.unwrap_or_default().iter().enumerate() {
            row(if index == 0 { "Where" } else { "" }, line);
        }
        row("Cure", self.cure);
        text
    }
}

fn injected(Injected { guest, life, send, .. }: &Injected, names_guest: bool) -> String {
    let what = match send.stimulus {
        Stimulus::Power(_) => "a power loss".into(),
        Stimulus::Fault(Fault::Io { error, lasting: false }) => format!("{error}, once,"),
        Stimulus::Fault(Fault::Io { error, lasting: true }) => format!("{error} from then on,"),
        Stimulus::Fault(Fault::Memory) => "a refusal of memory".into(),
        Stimulus::Fault(Fault::Freeze(span)) => format!("a freeze of {}", roughly(span.0)),
        signal => signal.to_string(),
    };
    let when = match send.when {
        When::Call(call) => format!("at host call {call}"),
        When::Time(time) if time.0.is_zero() => "at the start".into(),
        When::Time(time) => format!("after {}", roughly(time.0)),
        _ => "after the exit".into(),
    };
    let whose = if names_guest { format!(" of {}", Plain(guest)) } else { String::new() };
    let life = if *life > 1 { format!(" in life {life}") } else { String::new() };
    format!("{what} {when}{whose}{life} {DIM}({send}){DIM:#}")
}

impl Report {
    /// What was not tested, and so comes before any result. It has ANSI styles, for `anstream`.
    pub fn render_gaps(&self) -> String {
        self.gaps
            .iter()
            .map(|gap| format!("{NOTICE}note:{NOTICE:#} {} {}\n", Plain(&gap.what), Plain(&gap.remedy)))
            .collect()
    }

    /// What was covered, and the result. It has ANSI styles, for `anstream`.
    pub fn render_summary(&self) -> String {
        let mut text = String::new();
        text.extend(
            self.advice.iter().map(|advice| format!("{NOTICE}advice:{NOTICE:#} {}\n", Plain(advice))),
        );
        text.extend(
            self.never_held
                .iter()
                .map(|name| format!("{NOTICE}never held:{NOTICE:#} sometimes \"{}\"\n", Plain(name))),
        );
        let rate = self.executions as f64 / self.time.as_secs_f64().max(1e-6);
        let _ = writeln!(
            text,
            "{} in {} ({rate:.0} a second), over {}, with {} read off the log and {} restarted on.",
            count(self.executions, "execution"),
            roughly(self.time),
            count(self.points, "host call"),
            count(self.crashes, "crashed disk"),
            count(self.states, "distinct state"),
        );
        text.extend(
            (!self.shard.is_whole()).then(|| format!("This is only the share of shard {}. ", self.shard)),
        );
        text += match (self.complete, self.swept, self.exhausted) {
            (true, _, true) => {
                "Every single fault was covered, and there were no more combinations to try.\n"
            }
            (true, _, false) => {
                "Every single fault was covered, and some combinations. More --time tries more.\n"
            }
            (false, true, _) => {
                "Not complete: every point was tried, but a power loss can leave too many disks to list, so they were sampled.\n"
            }
            (false, false, _) => {
                "Not complete: it ended before every single fault was tried. Give it more --time, or a smaller workload.\n"
            }
        };
        let allowed = self.findings.iter().filter(|finding| finding.allowed).count() as u64;
        let also = if allowed > 0 { format!(", and {allowed} allowed") } else { String::new() };
        text + &match self.findings.len() as u64 - allowed {
            0 if self.inconclusive => format!("{BAD}Inconclusive{BAD:#}{also}.\n"),
            0 => format!("{GOOD}No findings{GOOD:#}{also}.\n"),
            failures => format!("{BAD}{}{BAD:#}{also}.\n", count(failures, "finding")),
        }
    }
}

impl fmt::Display for Report {
    /// With no styles, for a failed test's message.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let findings: String = self.findings.iter().map(Finding::render).collect();
        unstyled(&[self.render_gaps(), findings, self.render_summary()].concat()).fmt(f)
    }
}
