//! One line on a terminal that says how a campaign is getting on.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use winddown::fuzz::{Phase, Progress};

const REDRAW: Duration = Duration::from_millis(100);

/// It appears with the first progress, when the compile's spinner has gone, and leaves no trace when it is dropped.
#[derive(Default)]
pub struct Meter {
    bar: Option<ProgressBar>,
    shown: Option<(Phase, Instant)>,
}

impl Meter {
    pub fn show(&mut self, progress: Progress<'_>) {
        let bar = self.bar.get_or_insert_with(spinner);
        let is_stale = |(phase, at): (Phase, Instant)| phase != progress.phase || at.elapsed() >= REDRAW;
        if !bar.is_hidden() && self.shown.is_none_or(is_stale) {
            self.shown = Some((progress.phase, Instant::now()));
            bar.set_message(describe(progress));
        }
    }
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    let bar = ProgressBar::new_spinner().with_style(style.unwrap_or(ProgressStyle::default_spinner()));
    // One execution can take seconds, and nothing is heard from the campaign meanwhile.
    bar.enable_steady_tick(REDRAW);
    bar.with_finish(ProgressFinish::AndClear)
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
