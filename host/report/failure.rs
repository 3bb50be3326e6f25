//! Expectations that were not met, as text.

use std::fmt::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use super::Plain;
use crate::test::Failure;

const MAX_DIFF_LINES: usize = 60;
const MAX_LINE_BYTES: usize = 400;
const CONTEXT_BYTES: usize = 30;
/// After this, a diff is still right but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

impl Failure {
    /// Whole lines, with ANSI styles for `anstream` to keep or strip.
    pub fn render(&self) -> String {
        let subject = Plain(&self.subject);
        if self.is_text {
            return format!(
                "{subject} differs (- expected, + actual):\n{}{}",
                diff(&self.expected, &self.actual),
                distant_difference(&self.expected, &self.actual).unwrap_or_default()
            );
        }
        let mut actual = self.actual.lines().map(clipped);
        let mut text = format!(
            "{subject}: expected {}, but got {}\n",
            clipped(&self.expected),
            actual.next().unwrap_or_default()
        );
        text.extend(actual.map(|line| format!("    {line}\n")));
        text
    }
}

fn clipped(line: &str) -> String {
    Plain(&crate::clipped(line, MAX_LINE_BYTES)).to_string()
}

/// Shows the first difference if it is too far along its line for the diff to do so.
fn distant_difference(expected: &str, actual: &str) -> Option<String> {
    let common = expected.bytes().zip(actual.bytes()).take_while(|(ours, theirs)| ours == theirs).count();
    let common = &expected[..expected.floor_char_boundary(common)];
    let column = common.rsplit('\n').next().filter(|line| line.len() + CONTEXT_BYTES > MAX_LINE_BYTES)?.len();
    let from = common.floor_char_boundary(common.len() - CONTEXT_BYTES);
    let [expected, actual] = [expected, actual]
        .map(|text| Plain(&text[from..text.floor_char_boundary(common.len() + CONTEXT_BYTES)]));
    Some(format!("  first after {column} bytes of that line:\n  - …{expected}\n  + …{actual}\n"))
}

fn diff(expected: &str, actual: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(expected, actual);
    let groups = diff.grouped_ops(3);
    let mut changes = groups.iter().enumerate().flat_map(|(group, operations)| {
        let gap = (group > 0).then_some(None);
        gap.into_iter().chain(operations.iter().flat_map(|operation| diff.iter_changes(operation)).map(Some))
    });
    let mut text = String::new();
    for change in changes.by_ref().take(MAX_DIFF_LINES) {
        let Some(change) = change else {
            text.push_str("    …\n");
            continue;
        };
        let style = match change.tag() {
            ChangeTag::Delete => AnsiColor::Red.on_default(),
            ChangeTag::Insert => AnsiColor::Green.on_default(),
            ChangeTag::Equal => Style::new(),
        };
        let (line, end) =
            change.value().strip_suffix('\n').map_or((change.value(), " (no newline)"), |line| (line, ""));
        let _ = writeln!(text, "  {style}{} {}{style:#}{end}", change.tag(), clipped(line));
    }
    text + if changes.next().is_some() { "    …\n" } else { "" }
}
