//! The disks that a kill or a power loss would leave at each point of an act, read off its log with no further run.

use std::collections::VecDeque;

use super::points::Points;
use super::ran::Ran;
use super::story::{Act, Injection};
use crate::Signal;
use crate::record::Cause;
use crate::scenario::fuzz::Family;
use crate::scenario::{Stimulus, When};
use crate::sim::disk::{Bookmark, Change, Disk};

pub(super) struct Crash {
    pub(super) fault: Injection,
    /// How many of the act's steps came before it.
    pub(super) step: usize,
    pub(super) cause: Cause,
    pub(super) disk: Disk,
}

pub(super) struct Crashes {
    /// Steps at which to crash, in order, with the signal or else a power loss.
    points: VecDeque<(usize, Option<Signal>)>,
    bookmark: Option<Bookmark>,
    /// How many outcomes of one power loss are listed, and how many more are sampled if that is not all.
    listed: u64,
    sampled: u64,
    ready: VecDeque<Crash>,
    /// Some power loss had more outcomes than were tried, or the log or the trace had no room for the whole act.
    pub(super) is_partial: bool,
}

impl Crashes {
    /// `effort` multiplies how many outcomes of each power loss are tried.
    pub(super) fn new(points: &Points, act: &Act, may_lose_power: bool, effort: u64) -> Self {
        let Points { stage, ran, from, brute_force, .. } = *points;
        let signal = match () {
            () if !stage.is_single() || brute_force => None,
            () if stage.tries(Family::Kill) => Some(Signal::Kill),
            () => Some(Signal::Terminate)
                .filter(|_| stage.tries(Family::Signal) && points.signals_only_kill() && !act.dump),
        };
        let (steps, log_start) = (&ran.trace.steps, ran.disk.log_start());
        let syncs = |from: u64, to: u64| {
            let effects = ran
                .disk
                .log()
                .get((from - log_start) as usize..(to - log_start) as usize)
                .unwrap_or_default();
            effects
                .iter()
                .any(|effect| matches!(effect.change, Change::Synced { .. } | Change::SyncFailed { .. }))
        };
        let mut crash_points = VecDeque::new();
        for (index, step) in steps
            .iter()
            .enumerate()
            .skip(from)
            .filter(|(_, step)| step.call.is_some() && step.position >= log_start)
        {
            // Only a verifier can tell two kills apart that leave one disk.
            let is_like = |previous: usize| {
                steps[previous].position == step.position
                    && (!stage.has_verifier() || steps[previous].events == step.events)
            };
            if signal.is_some() && (index == from || !is_like(index - 1)) {
                crash_points.push_back((index, signal));
            }
            // Until a sync, a power loss can leave all that an earlier one could.
            let next = steps.get(index + 1).map_or(ran.disk.position(), |next| next.position);
            if may_lose_power && (brute_force || syncs(step.position, next)) {
                crash_points.push_back((index, None));
            }
        }
        crash_points.extend((may_lose_power && from <= steps.len()).then_some((steps.len(), None)));
        let is_partial =
            ran.trace.is_full() || steps.get(from).is_some_and(|first| first.position < log_start);
        Self {
            points: crash_points,
            bookmark: None,
            listed: 256 * effort,
            sampled: 32 * effort,
            ready: VecDeque::new(),
            is_partial,
        }
    }

    pub(super) fn next(&mut self, ran: &Ran) -> Option<Crash> {
        while self.ready.is_empty() {
            let (index, signal) = self.points.pop_front()?;
            let step = ran.trace.steps.get(index);
            let (guest, when) =
                step.and_then(|step| Some((step.guest, When::Call(step.call?)))).unwrap_or((0, When::Exit));
            let crash = |stimulus, cause, disk| Crash {
                fault: Injection::new(guest, stimulus, when),
                step: index,
                cause,
                disk,
            };

            let mut replay =
                self.bookmark.take().map_or_else(|| ran.disk.replay(), |bookmark| ran.disk.resume(bookmark));
            replay.advance_to(step.map_or(ran.disk.position(), |step| step.position));
            if let Some(signal) = signal {
                self.ready.push_back(crash(
                    Stimulus::Signal(signal),
                    Cause::Signal { signal },
                    replay.after_kill(),
                ));
            } else {
                let (loss, lost) = (replay.power_loss(), |(choice, disk)| {
                    crash(Stimulus::Power(Some(choice)), Cause::PowerLoss, disk)
                });
                // Listing varies the last few pieces only, so where it cannot finish, most of the effort goes to samples.
                let is_hopeless = loss.upper_bound() / self.listed > self.listed;
                let mut states = loss.states(if is_hopeless { 1 } else { self.listed });
                self.ready.extend(states.by_ref().map(lost));
                if !states.is_complete() {
                    self.is_partial = true;
                    let samples = (0..self.sampled)
                        .map(|sample| super::novelty::hash((index as u64, sample)) | 1 << 63);
                    self.ready.extend(
                        [u64::MAX]
                            .into_iter()
                            .chain(samples)
                            .map(|choice| lost((choice, loss.state(choice)))),
                    );
                }
            }
            self.bookmark = Some(replay.bookmark());
        }
        self.ready.pop_front()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::num::NonZeroUsize;

    use super::*;
    use crate::fuzz::baseline::Baseline;
    use crate::fuzz::stage::Stage;
    use crate::fuzz::story::History;
    use crate::scenario::{Dir, Guest, Scenario};

    #[test]
    fn the_log_gives_the_disks_that_real_crashes_leave_and_no_others() {
        let data = tempfile::tempdir().unwrap();
        let dir = vec![Dir { host: data.path().into(), guest: "data".into() }];
        let scenario = Scenario::from(Guest { dir, ..Guest::new("guests/prebuilt/saves.wasm") });
        let stage = &Stage::new(&scenario, &crate::Loader::default(), NonZeroUsize::MIN).unwrap();
        let baseline = &Baseline::learn(stage).unwrap();
        let (beginning, calm) = (History::beginning(stage.seed_disk().clone()), Act::default());
        let really = |fault| {
            stage.play(&beginning, &calm.with(fault), baseline.generous()).unwrap().left().fingerprint()
        };

        let [reduced, mut everywhere] = [false, true].map(|brute_force| {
            let points = Points { stage, baseline, ran: &baseline.ran, from: 0, brute_force };
            let mut crashes = Crashes::new(&points, &calm, true, 1);
            let checked =
                std::iter::from_fn(|| crashes.next(&baseline.ran)).map(|Crash { fault, disk, .. }| {
                    assert_eq!(disk.fingerprint(), really(fault), "{}", fault.send);
                    (fault.family() == Family::Power, disk.fingerprint())
                });
            checked.collect::<BTreeSet<_>>()
        });
        let kill = |call| Injection::new(0, Stimulus::Signal(Signal::Kill), When::Call(call));
        let calls = baseline.ran.trace.steps.iter().filter_map(|step| step.call);
        everywhere.extend(calls.map(|call| (false, really(kill(call)))));
        assert!(reduced.len() > 10);
        assert_eq!(reduced, everywhere);
    }
}
