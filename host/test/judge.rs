//! Holds a run to its expectations, knowing only its events and the disk that it left.

use std::collections::{BTreeSet, HashMap};

use super::order::Order;
use super::{Failure, Tested};
use crate::Outcome;
use crate::record::{self, Ending, Event, Kind, Stream, request};
use crate::report::Terminal;
use crate::scenario::expect::{Cause, Contents, OfGuest};
use crate::scenario::{Scenario, Span};
use crate::sim::disk::{Disk, InodeId};
use crate::sim::folders::Seeded;

/// Output past this is not kept, and any expectation about it fails.
const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// How much of an output a failure quotes.
const MAX_QUOTED_BYTES: usize = 2048;
const MAX_QUOTED_LINES: usize = 4;

pub(super) struct Judge<'a> {
    scenario: &'a Scenario,
    order: Order<'a>,
    guests: HashMap<String, Seen>,
    answered: u64,
    lost: u64,
    failed_checks: BTreeSet<String>,
}

#[derive(Default)]
struct Seen {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    last: Option<Ending>,
    lost_tasks: u64,
    /// The first thing that it was denied, in words.
    denial: Option<String>,
}

impl Seen {
    /// Lines that may say why it failed.
    fn clues(&self) -> String {
        let stderr = &self.stderr[self.stderr.len().saturating_sub(MAX_QUOTED_BYTES)..];
        let stderr = String::from_utf8_lossy(stderr);
        let lines: Vec<_> = stderr.lines().collect();
        let said = lines[lines.len().saturating_sub(MAX_QUOTED_LINES)..]
            .iter()
            .map(|line| format!("\nstderr: {line}"));
        self.denial.iter().map(|denial| format!("\nit {denial}")).chain(said).collect()
    }
}

/// Failures so far, about one guest or the run.
struct Failures {
    whose: String,
    list: Vec<Failure>,
}

impl Failures {
    fn add(&mut self, what: &str, expected: impl ToString, actual: impl ToString) {
        self.list.push(Failure::new(format!("{}'s {what}", self.whose), expected, actual));
    }

    fn compare<T: PartialEq + ToString>(&mut self, what: &str, expected: Option<T>, actual: T) {
        if let Some(expected) = expected.filter(|expected| *expected != actual) {
            self.add(what, expected, actual);
        }
    }

    fn compare_text(&mut self, what: &str, expected: &str, actual: &[u8]) {
        if expected.as_bytes() != actual {
            let failure =
                Failure::new(format!("{}'s {what}", self.whose), expected, String::from_utf8_lossy(actual));
            self.list.push(Failure { is_text: true, ..failure });
        }
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(scenario: &'a Scenario) -> Self {
        let guests = scenario.guests.iter().map(|guest| (guest.name(), Seen::default())).collect();
        Self {
            scenario,
            order: Order::new(&scenario.expect.order),
            guests,
            answered: 0,
            lost: 0,
            failed_checks: BTreeSet::new(),
        }
    }

    pub(super) fn see(&mut self, events: &[Event]) {
        for event in events {
            self.order.see(event);
            match (&event.kind, event.guest.as_deref().and_then(|guest| self.guests.get_mut(guest))) {
                (Kind::Output { stream, bytes }, Some(seen)) => {
                    let output = if *stream == Stream::Stdout { &mut seen.stdout } else { &mut seen.stderr };
                    output.extend(&bytes[..bytes.len().min(MAX_OUTPUT_BYTES - output.len())]);
                }
                (Kind::Ended(ending), Some(seen)) => {
                    seen.lost_tasks += ending.lost_count;
                    seen.last = Some(Ending::clone(ending));
                }
                (Kind::Denied { .. } | Kind::NotSimulated { .. }, Some(seen)) => {
                    seen.denial.get_or_insert_with(|| Terminal::Live.headline(event));
                }
                (Kind::Check { name, always: true, held: false }, _) => {
                    self.failed_checks.extend([name.clone()])
                }
                (Kind::RequestEnded(request), _) => {
                    self.answered += u64::from(matches!(request.outcome, request::Outcome::Answered { .. }));
                    self.lost += u64::from(request.is_lost());
                }
                _ => {}
            }
        }
    }

    pub(super) fn verdict(self, outcome: &Outcome, folders: &Seeded, disk: &Disk) -> Tested {
        let Scenario { expect, guests, .. } = self.scenario;
        let mut failures = Failures { whose: "the run".into(), list: Vec::new() };
        if let Some(status) = expect.status.filter(|status| *status != outcome.status) {
            failures.add("status", status, describe(&outcome.cause));
        }
        failures.compare("answered requests", expect.answered_requests, self.answered);
        failures.compare("lost requests", expect.lost_requests, self.lost);
        let list = |checks: BTreeSet<&String>| format!("{:?}", Vec::from_iter(checks));
        failures.compare(
            "failed checks",
            Some(list(expect.failed_checks.iter().collect())),
            list(self.failed_checks.iter().collect()),
        );
        failures.list.extend(self.order.failure());

        for (index, guest) in guests.iter().enumerate() {
            failures.whose = guest.name();
            let seen = &self.guests[&failures.whose];
            judge_ending(&guest.expect, expect.status.is_none(), seen, &mut failures);
            judge_output(
                "stdout",
                guest.expect.stdout.as_deref(),
                &guest.expect.stdout_contains,
                &seen.stdout,
                &mut failures,
            );
            judge_output(
                "stderr",
                guest.expect.stderr.as_deref(),
                &guest.expect.stderr_contains,
                &seen.stderr,
                &mut failures,
            );
            for (path, contents) in &guest.expect.files {
                judge_file(path, contents, folders.locate(index, path), disk, &mut failures);
            }
        }
        Tested { failures: failures.list, unsent: outcome.unsent.clone() }
    }
}

/// With `must_succeed`, a guest of which no other ending is expected has to exit 0.
fn judge_ending(expect: &OfGuest, must_succeed: bool, seen: &Seen, failures: &mut Failures) {
    failures.compare("lives", expect.lives, seen.last.as_ref().map_or(0, |last| last.life));
    failures.compare("lost tasks", expect.lost_tasks, seen.lost_tasks);
    let cause = seen.last.as_ref().map(|last| &last.cause);
    let actual = cause.map_or("that it never started".into(), describe);
    let status = expect.status.or((must_succeed && expect.cause.is_none() && cause.is_some()).then_some(0));
    if let Some(status) = status.filter(|status| Some(*status) != cause.map(record::Cause::status)) {
        failures.add("status", status, actual.clone() + &seen.clues());
    }
    if let Some(expected) = expect.cause.filter(|expected| Some(*expected) != cause.map(kind_of)) {
        failures.add("cause", expected, &actual);
    }

    let drain = seen.last.as_ref().and_then(|last| last.drain).map(|drain| Span(drain.time));
    let actual = drain.map_or("no drain".into(), |drain| drain.to_string());
    if let Some(least) = expect.min_drain.filter(|least| drain.is_none_or(|drain| drain < *least)) {
        failures.add("drain", format!("at least {least}"), &actual);
    }
    if let Some(most) = expect.max_drain.filter(|most| drain.is_none_or(|drain| drain > *most)) {
        failures.add("drain", format!("at most {most}"), &actual);
    }
}

fn judge_output(name: &str, whole: Option<&str>, pieces: &[String], output: &[u8], failures: &mut Failures) {
    if output.len() == MAX_OUTPUT_BYTES && (whole.is_some() || !pieces.is_empty()) {
        return failures.add(name, "less than 64MiB, to be checked", "more");
    }
    whole.into_iter().for_each(|whole| failures.compare_text(name, whole, output));
    let text = String::from_utf8_lossy(output);
    for piece in pieces.iter().filter(|piece| !text.contains(*piece)) {
        let actual = match text.ceil_char_boundary(text.len().saturating_sub(MAX_QUOTED_BYTES)) {
            _ if text.is_empty() => "nothing".into(),
            0 => format!("only\n{text}"),
            tail => format!("a text that ends\n{}", &text[tail..]),
        };
        failures.add(name, format!("to contain {piece:?}"), actual);
    }
}

fn judge_file(
    path: &str,
    expected: &Contents,
    place: Option<(InodeId, &str)>,
    disk: &Disk,
    failures: &mut Failures,
) {
    let Some((root, relative)) = place else {
        return failures.add(path, "a path in one of its folders", "one outside them");
    };
    if relative.split('/').any(|part| part == "..") {
        return failures.add(path, "a path without `..`", "one with it");
    }
    let exists = disk.stat_at(root, relative, false).is_ok();
    let presence = |exists| if exists { "something" } else { "nothing" };
    match (expected, disk.read_file(root, relative)) {
        (Contents::Exists(expected), _) => {
            failures.compare(path, Some(presence(*expected)), presence(exists))
        }
        (Contents::Text(expected), Ok(actual)) => failures.compare_text(path, expected, &actual),
        (Contents::Text(_), Err(_)) => {
            failures.add(path, "a file", if exists { "something else" } else { "nothing" })
        }
    }
}

fn kind_of(cause: &record::Cause) -> Cause {
    match cause {
        record::Cause::Exit { .. } => Cause::Exit,
        record::Cause::Trap(_) => Cause::Trap,
        record::Cause::Signal { .. } => Cause::Signal,
        record::Cause::Deadline { .. } => Cause::Deadline,
        record::Cause::Watchdog => Cause::Watchdog,
        record::Cause::PowerLoss => Cause::PowerLoss,
    }
}

fn describe(cause: &record::Cause) -> String {
    format!("{} ({}): it {}", cause.status(), kind_of(cause), crate::report::words::cause(cause))
}
