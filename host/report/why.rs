//! Where a guest was and what held it up, as the lines under a headline.

use std::time::Duration;

use super::Terminal;
use super::terminal::{DIM, PLAIN};
use super::words::{self, list, roughly};
use crate::record::{Frame, Handle, Snapshot, Thing};

impl Terminal {
    /// The author's frames, with each run of library frames folded into its outermost.
    pub(super) fn backtrace(self, frames: &[Frame]) -> Vec<String> {
        let is_shown = |(index, frame): &(usize, &Frame)| {
            let called_by_author = frames.get(index + 1).is_some_and(|caller| !caller.library);
            self == Self::Timeline
                || !frame.library
                || called_by_author
                || frames.iter().all(|frame| frame.library)
        };
        let line = |(_, frame): (usize, &Frame)| {
            let style = if frame.library { DIM } else { PLAIN };
            format!("{style}at {}{style:#}", words::frame(frame))
        };
        frames.iter().enumerate().filter(is_shown).take(self.most()).map(line).collect()
    }

    /// "Why is it still running?"
    pub(super) fn why(self, snapshot: &Snapshot, now: Duration) -> Vec<String> {
        let Snapshot { backtrace, wait, open, open_omitted, polling, unread } = snapshot;
        let place =
            Frame::authors(backtrace).map(|frame| format!(" in {}", words::frame(frame))).unwrap_or_default();
        let mut lines = vec![match wait {
            Some(wait) => format!("Waiting for {}{place}", roughly(wait.duration)),
            None => format!("Running{place}"),
        }];

        lines.extend(polling.iter().map(words::polled));

        let shown = &open[..open.len().min(self.most())];
        let (blocking, held): (Vec<_>, Vec<_>) = shown.iter().partition(|handle| handle.blocking);
        // Nearly every wait includes the signals, so they are only news when there is nothing else.
        let others = wait.iter().flat_map(|wait| {
            wait.on
                .iter()
                .filter(|thing| **thing != Thing::Signals || (blocking.is_empty() && wait.on.len() == 1))
        });
        let others = others.map(|thing| format!("  {}", words::thing(thing, now)));
        let blockers: Vec<_> =
            blocking.iter().flat_map(|handle| describe(handle, now)).chain(others).collect();
        if !blockers.is_empty() {
            lines.push("Blocked on:".into());
            lines.extend(blockers);
        }
        if !held.is_empty() {
            lines.push("Holding open:".into());
            lines.extend(held.into_iter().flat_map(|handle| describe(handle, now)));
        }
        match (open.len() - shown.len()).saturating_add(*open_omitted) {
            0 => {}
            more => lines.push(format!("  and {more} more")),
        }
        if !unread.is_empty() {
            lines.push(format!("It has not read {}.", list(unread)));
        }
        lines
    }
}

fn describe(handle: &Handle, now: Duration) -> Vec<String> {
    let what = format!("  {}, {} old", words::thing(&handle.thing, now), roughly(handle.age));
    let origin = handle.origin.iter().map(|origin| format!("    {DIM}from{DIM:#} {}", words::frame(origin)));
    [what].into_iter().chain(origin).collect()
}
