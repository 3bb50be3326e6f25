//! Which single faults were tried at which points, and what each showed.

use std::collections::HashMap;
use std::time::Duration;

use super::Finding;
use super::oracle::Suspect;
use super::ran::Ran;
use super::story::{Injection, Story};
use crate::scenario::{Scenario, Stimulus, Trigger, When};

/// Past this many cells only failures are added, and past twice as many, none.
const MAX_CELLS: usize = 10_000;

/// One fault at one point of the baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cell {
    /// The guest whose calls or time place it.
    pub guest: String,
    /// What and when. A power loss stands for every disk that it can leave.
    pub send: Trigger,
    /// The position among the report's findings of the first that it showed, if it showed any.
    pub finding: Option<usize>,
}

#[derive(Default)]
pub(super) struct Map(HashMap<(usize, Trigger), Option<usize>>);

impl Map {
    /// Notes that `story` was played, and which of its suspects are findings.
    pub(super) fn note(&mut self, story: &Story, suspects: &[(Story, Suspect)], findings: &[Finding]) {
        self.add(story, None, None);
        for (story, Suspect { bug, needs, .. }) in suspects {
            let is_it = |finding: &Finding| finding.kind == bug.kind && finding.subject == bug.subject;
            if let Some(finding) = findings.iter().position(is_it) {
                self.add(story, needs.as_ref(), Some(finding));
            }
        }
    }

    fn add(&mut self, story: &Story, needed: Option<&Injection>, finding: Option<usize>) {
        let mut faults = story.faults().chain(needed);
        let (Some(&Injection { guest, mut send }), None) = (faults.next(), faults.next()) else { return };
        let is_in_first_life =
            story.0.len() == 1 || story.0.first().is_some_and(|act| !act.faults.is_empty());
        if let Stimulus::Power(choice) = &mut send.stimulus {
            *choice = None;
        }
        if is_in_first_life && self.0.len() < MAX_CELLS * (1 + usize::from(finding.is_some())) {
            let cell = self.0.entry((guest, send)).or_default();
            *cell = cell.or(finding);
        }
    }

    /// In the order in which the baseline passes their points.
    pub(super) fn into_cells(self, scenario: &Scenario, baseline: &Ran) -> Vec<Cell> {
        let steps = baseline.trace.steps.iter();
        let times: HashMap<_, _> =
            steps.filter_map(|step| Some(((step.guest, step.call?), step.at))).collect();
        let mut cells = Vec::from_iter(self.0);
        cells.sort_by_cached_key(|&((guest, send), _)| {
            let point = match send.when {
                When::Call(call) => (times.get(&(guest, call)).copied().unwrap_or(Duration::MAX), call),
                When::Time(time) => (time.0, 0),
                _ => (Duration::MAX, u64::MAX),
            };
            (guest, point, send.stimulus.to_string())
        });
        let cell = |((guest, send), finding): ((usize, _), _)| Cell {
            guest: scenario.guests[guest].name(),
            send,
            finding,
        };
        cells.into_iter().map(cell).collect()
    }
}
