//! One line on a terminal that says how a compile or a campaign is getting on.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use winddown::fuzz::{Phase, Progress};

use crate::tidy::Chore;

pub const REDRAW: Duration = Duration::from_millis(100);

/// A line that leaves no trace, even after a signal.
pub struct Line {
    pub bar: ProgressBar,
    _clearing: Chore,
}

impl Line {
    /// It appears at its first tick.
    pub fn new() -> Self {
        // At the end of the line, the terminal's echo of Ctrl-C would wrap, and only the next line would be cleared.
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}\r");
        let bar = ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
        let drawn = bar.clone();
        Self { bar, _clearing: Chore::new(move || drawn.finish_and_clear()) }
    }
}

/// It appears with the first progress, when the compile's spinner has gone.
#[derive(Default)]
pub struct Meter {
    line: Option<Line>,
    shown: Option<(Phase, Instant)>,
}

impl Meter {
    pub fn show(&mut self, progress: Progress<'_>) {
        let Line { bar, .. } = self.line.get_or_insert_with(|| {
            let line = Line::new();
            // One execution can take seconds, and nothing is heard from the campaign meanwhile.
            line.bar.enable_steady_tick(REDRAW);
            line
        });
        let is_stale = |(phase, at): (Phase, Instant)| phase != progress.phase || at.elapsed() >= REDRAW;
        if !bar.is_hidden() && self.shown.is_none_or(is_stale) {
            self.shown = Some((progress.phase, Instant::now()));
            bar.set_message(describe(progress));
        }
    }
}

fn describe(Progress { executions, phase, findings, .. }: Progress<'_>) -> String {
    let doing = match phase {
        Phase::Baseline => return "running the baseline".into(),
        Phase::Confirming(kind) => format!("confirming a suspected {kind}"),
        Phase::SingleFaults => "trying single faults".into(),
        Phase::Combinations => "trying combinations".into(),
    };
    let kinds: Vec<_> = findings.iter().map(|finding| finding.kind.to_string()).collect();
    let found = if kinds.is_empty() { "nothing".into() } else { kinds.join(", ") };
    format!("{doing}: {executions} executions, {found} found")
}
