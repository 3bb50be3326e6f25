//! Expectations that were not met, as text.

use std::fmt::Write;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use similar::{ChangeTag, TextDiff};

use super::Plain;
use crate::test::Failure;

const MAX_DIFF_LINES: usize = 60;
const MAX_LINE_BYTES: usize = 400;
/// After this, a diff is still right but may not be the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);

impl Failure {
    /// Whole lines, with ANSI styles for `anstream` to keep or strip.
    pub fn render(&self) -> String {
        let subject = Plain(&self.subject);
        if self.is_text {
            return format!(
                "{subject} differs (- expected, + actual):\n{}",
                diff(&self.expected, &self.actual)
            );
        }
        let mut actual = self.actual.lines().map(clipped);
        let mut text = format!(
            "{subject}: expected {}, but got {}\n",
            clipped(&self.expected),
            actual.next().unwrap_or(Plain(""))
        );
        text.extend(actual.map(|line| format!("    {line}\n")));
        text
    }
}

fn clipped(line: &str) -> Plain<'_> {
    Plain(&line[..line.floor_char_boundary(MAX_LINE_BYTES)])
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
