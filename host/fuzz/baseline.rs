//! What the guests do with no faults, which is what every other act is held to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::ran::Ran;
use super::stage::{Manner, Stage};
use super::story::{Act, History, Story};
use crate::lifecycle::GuestId;
use crate::record::{Event, Kind, nanos};
use crate::scenario::Scenario;
use crate::sim::disk::Fingerprint;
use crate::sim::{Closing, rerun};
use crate::{Error, lock};

/// Guests that are still busy after this long, or this many calls, are taken to run for ever.
const PATIENCE: Duration = Duration::from_secs(60 * 60);
const PATIENCE_CALLS: u64 = 2_000_000;
/// Most baselines end within this many calls. One that does not is scouted before it is held in memory.
const GLANCE_CALLS: u64 = 100_000;
/// How many calls such guests get once their workload is done.
const LINGER_CALLS: u64 = 1_000;
/// An act gets this many times the baseline's fuel, and this much more, before it is a suspect.
const TIGHT: (u64, u64) = (4, 5_000_000);
/// What a suspect gets on top when it is confirmed.
const GENEROUS_FUEL: u64 = 2_000_000_000;
/// The most seeds with which results are tested for randomness. A heavy guest gets fewer.
const MAX_SEEDS: u64 = 32;
const A_YEAR: Duration = Duration::from_secs(400 * 24 * 60 * 60);

pub(super) struct Baseline {
    pub(super) ran: Arc<Ran>,
    /// A restart on the disk that it left.
    pub(super) restart: Ran,
    /// Lives that it took to learn all this.
    pub(super) executions: u64,
    pub(super) is_endless: bool,
    closing: Closing,
    /// Paths that it makes and removes again.
    pub(super) temporary: BTreeMap<Arc<str>, Temporary>,
    /// Files that it writes and leaves.
    pub(super) results: BTreeMap<Arc<str>, Outcome>,
    /// Whether running again on its disk, with another seed and date, succeeds and changes nothing.
    pub(super) is_idempotent: bool,
    /// The guests that listen for TERM or INT at some point.
    pub(super) listeners: BTreeSet<GuestId>,
    random_results: Mutex<Option<BTreeSet<Arc<str>>>>,
}

pub(super) struct Temporary {
    pub(super) guest: GuestId,
    /// It has another name under another seed and date.
    pub(super) is_random: bool,
}

pub(super) struct Outcome {
    pub(super) guest: GuestId,
    pub(super) contents: Fingerprint,
    /// It has the same contents under another seed and date.
    pub(super) is_repeatable: bool,
    /// It is only ever replaced whole, and is read at start or renamed into place.
    pub(super) must_be_whole: bool,
    pub(super) is_appended: bool,
    pub(super) is_sequential: bool,
}

impl Baseline {
    pub(super) fn learn(stage: &Stage) -> Result<Self, Error> {
        let (beginning, calm) = (History::beginning(stage.seed_disk().clone()), Act::default());
        let mut executions = 0;
        let mut play = |history: &History, closing| {
            stage
                .play(history, &calm, Manner { closing, backtraces: false })
                .inspect(|ran| executions += ran.lives())
        };

        let mut closing = first_closing(&stage.scenario);
        // A drain that spins is left for the oracles to confirm, once.
        let patient = |closing| Closing { drain_fuel: GENEROUS_FUEL / 8, ..closing };
        let mut ran = play(&beginning, patient(Closing { calls: GLANCE_CALLS, ..closing }))?;
        let (mut course, mut scouted) = (Course::default(), 0);
        if ran.trace.steps.len() as u64 > GLANCE_CALLS || ran.trace.is_full() {
            stage.scout(patient(closing), |event| course.note(event))?;
            scouted = ran.lives();
        } else {
            ran.events.iter().for_each(|event| course.note(event));
        }
        let is_endless = course.is_endless;
        if is_endless {
            (closing.linger, closing.lingers_from_start) = (Some(LINGER_CALLS), !course.was_ready);
        }
        if is_endless || scouted > 0 {
            ran = play(&beginning, patient(closing))?;
        }
        let fuel = if ran.overran { ran.fuel.min(TIGHT.1) } else { ran.fuel };
        let (full, closing) = (closing, Closing { fuel, calls: u64::MAX, ..closing });
        let mut this_way = |history: &History| play(history, patient(full));

        if stage.has_host_functions() {
            rerun::compare(&ran.events, &this_way(&beginning)?.events)?;
        }
        let after = stage.after(&beginning, calm.clone(), &ran);
        let restart = this_way(&after)?;
        let (mut temporary, mut results, mut is_idempotent) = (BTreeMap::new(), BTreeMap::new(), false);
        if ran.files().iter().any(|(_, file)| file.changed) {
            let other = this_way(&History { disk: beginning.disk, elapsed: A_YEAR, ..after.clone() })?;
            (temporary, results) = classify(stage, &ran, &restart, &other);
            let changes_nothing =
                |again: &Ran| again.ended_well() && again.left().fingerprint() == ran.left().fingerprint();
            is_idempotent = ran.ended_well()
                && changes_nothing(&restart)
                && changes_nothing(&this_way(&History { elapsed: A_YEAR, ..after })?);
        }
        let listeners = ran
            .trace
            .steps
            .iter()
            .filter(|step| step.attention.hears_a_stop())
            .map(|step| step.guest)
            .collect();
        let closing =
            Closing { fuel: closing.fuel.max(if restart.overran { 0 } else { restart.fuel }), ..closing };
        Ok(Self {
            ran: Arc::new(ran),
            restart,
            executions: executions + scouted,
            is_endless,
            closing,
            temporary,
            results,
            is_idempotent,
            listeners,
            random_results: Mutex::default(),
        })
    }

    /// The results that differ under the seed of some later life. Two seeds can agree by chance, as on the
    /// order of a small map, so this tries more, but only once a result is in doubt.
    pub(super) fn random_results(&self, stage: &Stage) -> Result<BTreeSet<Arc<str>>, Error> {
        let mut known = lock(&self.random_results);
        if let Some(known) = &*known {
            return Ok(known.clone());
        }
        let affordable = (GENEROUS_FUEL / self.ran.fuel.max(1)).min(MAX_SEEDS);
        let (mut history, mut random) = (History::beginning(stage.seed_disk().clone()), BTreeSet::new());
        for lives in 1..=affordable.max(u64::from(stage.settings().depth) + 1) {
            history.story = Story(vec![Act::default(); lives as usize]);
            let ran = stage.play(&history, &Act::default(), self.tight(1))?;
            let differing = self.results.iter().filter(|(path, usual)| {
                stage.contents(ran.left(), usual.guest, path) != Some(usual.contents)
            });
            random.extend(differing.map(|(path, _)| path.clone()));
        }
        Ok(known.insert(random).clone())
    }

    /// Budgets that cut a runaway act short. `slack` multiplies them, once they have proved too tight.
    pub(super) fn tight(&self, slack: u64) -> Manner {
        let fuel = self.closing.fuel.saturating_mul(TIGHT.0).saturating_add(TIGHT.1).saturating_mul(slack);
        let generous = self.generous().closing;
        Manner {
            closing: Closing { fuel: fuel.min(generous.fuel), drain_fuel: fuel, ..generous },
            backtraces: false,
        }
    }

    /// Budgets under which a drain runs to its real deadline.
    pub(super) fn generous(&self) -> Manner {
        let fuel = self.closing.fuel.saturating_mul(TIGHT.0).saturating_add(GENEROUS_FUEL);
        Manner { closing: Closing { fuel, ..self.closing }, backtraces: false }
    }
}

/// What the first execution says of how to close the rest.
#[derive(Default)]
struct Course {
    is_endless: bool,
    was_ready: bool,
}

impl Course {
    fn note(&mut self, event: &Event) {
        self.is_endless |= matches!(event.kind, Kind::Closing { idle: false });
        self.was_ready |= matches!(event.kind, Kind::Ready);
    }
}

fn first_closing(scenario: &Scenario) -> Closing {
    // A horizon that the user chose says how long the workload may take.
    let is_default = scenario.horizon == Scenario::default().horizon;
    let (time, calls) = if is_default { (PATIENCE, PATIENCE_CALLS) } else { (scenario.horizon.0, u64::MAX) };
    let longest_grace =
        scenario.guests.iter().filter_map(|guest| guest.rules().grace.0).max().map_or(0, nanos::of);
    let drain_fuel = scenario.horizon_fuel.max(longest_grace.saturating_mul(2));
    Closing {
        linger: None,
        lingers_from_start: false,
        time,
        fuel: scenario.horizon_fuel / 2,
        calls,
        drain_fuel,
    }
}

type Classes = (BTreeMap<Arc<str>, Temporary>, BTreeMap<Arc<str>, Outcome>);

/// `other` is the baseline again with another seed and date.
fn classify(stage: &Stage, ran: &Ran, restart: &Ran, other: &Ran) -> Classes {
    let (mut temporary, mut results) = (BTreeMap::new(), BTreeMap::new());
    // A log that is renamed and begun again leaves its lines in whichever copy their timing chose.
    let rotations = ran.files().iter().filter_map(|(path, file)| {
        let log = ran.files().appended_source(path)?;
        stage.stat(ran.left(), file.guest, log).map(|_| [path, log])
    });
    let rotated: BTreeSet<_> = rotations.flatten().collect();
    for (path, file) in ran.files().iter().filter(|(_, file)| file.changed) {
        let guest = file.guest;
        if let Some(contents) = stage.contents(ran.left(), guest, path) {
            let lives = || [Some(file), restart.files().get(path)].into_iter().flatten();
            let is_whole = lives().all(|file| file.is_only_replaced_whole()) && !file.versions.is_empty();
            let is_rotated = rotated.contains(path);
            let outcome = Outcome {
                guest,
                contents,
                is_repeatable: !is_rotated && stage.contents(other.left(), guest, path) == Some(contents),
                must_be_whole: is_whole
                    && !is_rotated
                    && lives().any(|file| file.read_first || file.renamed_from.is_some()),
                is_appended: is_rotated || lives().any(|file| file.appended),
                is_sequential: !file.updated_in_place,
            };
            results.insert(path.clone(), outcome);
        } else if file.maker.is_some()
            && [stage.seed_disk(), ran.left()].iter().all(|disk| stage.stat(disk, guest, path).is_none())
        {
            temporary.insert(path.clone(), Temporary { guest, is_random: other.files().get(path).is_none() });
        }
    }
    (temporary, results)
}
