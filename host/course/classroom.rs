//! Playing lessons, in a temporary folder that holds their guest and their files.

use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use super::{Lesson, Version};
use crate::fuzz::{self, Options, Report};
use crate::report::Timeline;
use crate::scenario::text::invalid;
use crate::scenario::{Grace, InvalidSetting, Policy, Restart, Scenario, Span, Stimulus, Trigger};
use crate::test::{self, Failure};
use crate::{Error, Loader, real};

const GUEST: &[u8] = include_bytes!("embedded/guest.wasm");
/// Past every policy's grace, and near enough that a guest that is never stopped costs only a moment.
const HORIZON: Span = Span(Duration::from_secs(120));
const HORIZON_FUEL: u64 = 2_000_000_000;
/// Far more than a lesson's campaign needs.
const MAX_EXECUTIONS: u64 = 500;
/// A learner's changes can make every execution run to the horizon.
const MAX_CHANGED_CAMPAIGN: Duration = Duration::from_secs(5);

/// What a learner changes in a lesson.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// If there are any, these replace all the lesson's own signals and faults.
    pub send: Vec<Trigger>,
    /// Every guest's grace.
    pub grace: Option<Grace>,
    /// Every guest's policy.
    pub policy: Option<Policy>,
}

impl Changes {
    fn apply(&self, scenario: &mut Scenario) {
        if !self.send.is_empty() {
            scenario.send.clone_from(&self.send);
            scenario.guests.iter_mut().for_each(|guest| guest.send.clear());
        }
        for guest in &mut scenario.guests {
            if let Some(policy) = self.policy {
                // A stop that is aimed at one guest stands for the platform's own, which no restart follows.
                let stays_stopped = guest.rules().restart == Restart::Never && guest.send.iter().any(is_stop);
                guest.adopt(policy);
                guest.restart = stays_stopped.then_some(Restart::Never);
            }
            guest.grace = self.grace.or(guest.grace);
        }
    }
}

/// A simulated run of one version of a lesson.
#[derive(Debug)]
pub struct Played {
    /// The ways in which it did not go as the lesson says. A changed lesson says nothing, so has none.
    pub surprises: Vec<Failure>,
    pub(super) version: Version,
    pub(super) moral: Option<String>,
    pub(super) timeline: Timeline,
    pub(super) campaign: Option<Report>,
}

/// Where lessons are played. Dropping it removes all that they wrote.
#[derive(Debug)]
pub struct Classroom {
    folder: TempDir,
    loader: Loader,
    changes: Changes,
}

impl Classroom {
    /// Every lesson that is played in it has these `changes`.
    pub fn new(loader: Loader, changes: Changes) -> Result<Self, Error> {
        let folder = tempfile::tempdir().map_err(Error::host)?;
        fs::write(folder.path().join("lessons.wasm"), GUEST).map_err(Error::host)?;
        Ok(Self { folder, loader: loader.remembering(), changes })
    }

    /// Simulates one version of a lesson, and fuzzes it if the lesson does.
    pub fn play(&self, lesson: &Lesson, version: Version) -> Result<Played, Error> {
        let (part, mut scenario) = (lesson.part(version), self.scenario(lesson, version)?);
        self.changes.apply(&mut scenario);
        let mut timeline = Timeline::default();
        let mut surprises = test::watch(&scenario, &self.loader, |events| timeline.extend(events))?.failures;

        let (is_unchanged, mut campaign) = (self.changes == Changes::default(), None);
        if let Some(expected) = &part.findings {
            let time = (!is_unchanged).then_some(MAX_CHANGED_CAMPAIGN);
            let options = Options { time, ..Options::executions(MAX_EXECUTIONS) };
            // The fuzzer takes a scenario's own faults to be normal, and so the harm that they do.
            let mut scenario = self.scenario(lesson, version)?;
            Changes { send: Vec::new(), ..self.changes.clone() }.apply(&mut scenario);
            let report = campaign.insert(fuzz::run(&scenario, &self.loader, &options)?);
            let found = Vec::from_iter(report.findings.iter().map(|finding| finding.kind));
            if found != *expected || !report.complete {
                let actual = format!(
                    "{found:?}, in a campaign that was {}complete",
                    if report.complete { "" } else { "not " }
                );
                surprises.push(Failure::new("the findings", format!("{expected:?}"), actual));
            }
        }
        surprises.retain(|_| is_unchanged);
        let moral = (is_unchanged && surprises.is_empty()).then(|| super::unwrapped(&part.moral));
        Ok(Played { surprises, version, moral, timeline, campaign })
    }

    /// Prepares one version for the real world, where stopping it is left to the learner.
    pub fn live(&self, lesson: &Lesson, version: Version) -> Result<real::Run, Error> {
        let mut scenario = self.scenario(lesson, version)?;
        scenario.send.clear();
        for guest in &mut scenario.guests {
            guest.send.retain(|trigger| !is_stop(trigger));
        }
        self.changes.apply(&mut scenario);
        ensure_real(&scenario)?;
        Ok(real::Run::new(&scenario, &self.loader)?.capture_output())
    }

    fn scenario(&self, lesson: &Lesson, version: Version) -> Result<Scenario, Error> {
        let choice = format!("LESSON={}/{}", lesson.module(), version.function());
        let guest = toml::toml! { path = "../lessons.wasm" env = [choice] };
        let folder = self.folder.path().join(lesson.name);
        let file = folder.join(version.function()).with_extension("toml");
        let text = lesson.scenario_of(version, &guest).to_string();
        lesson.write_data(&folder).and_then(|()| fs::write(&file, text)).map_err(Error::host)?;
        let scenario = Scenario::load(file).map_err(Error::host)?;
        Ok(Scenario {
            horizon: HORIZON,
            horizon_fuel: HORIZON_FUEL,
            lock_dir: Some(folder.join("locks")),
            ..scenario
        })
    }
}

fn is_stop(trigger: &Trigger) -> bool {
    matches!(trigger.stimulus, Stimulus::Signal(signal) if signal.is_stop())
}

fn ensure_real(scenario: &Scenario) -> Result<(), InvalidSetting> {
    match scenario.triggers().find(|trigger| trigger.needs_simulation()) {
        Some(trigger) => invalid!("`{trigger}` can only be simulated; play this lesson without --live"),
        None => Ok(()),
    }
}
