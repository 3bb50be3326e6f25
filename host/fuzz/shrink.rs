//! From a suspect to a finding: the fewest and earliest faults that show the same bug, confirmed at the full budget.

use super::Finding;
use super::oracle::{Bug, Judge, Suspect};
use super::story::{Injection, Story};
use crate::Error;
use crate::scenario::{Fault, Stimulus, When};

/// Shrinking stops trying earlier points once it has burned this much.
const FUEL_LIMIT: u64 = 500_000_000;
/// It tries every earlier call up to this one, and beyond that halves the distance.
const SCANNED_CALLS: u64 = 300;

struct Shrinker<'a> {
    judge: &'a Judge<'a>,
    bug: &'a Bug,
    story: Story,
    executions: &'a mut u64,
    fuel: u64,
}

/// Returns nothing if the suspect was only a budget that was too tight.
pub(super) fn shrink(
    judge: &Judge,
    story: &Story,
    suspect: &Suspect,
    executions: &mut u64,
) -> Result<Option<Finding>, Error> {
    let mut story = story.clone();
    if let (Some(fault), Some(last)) = (suspect.needs, story.0.last_mut()) {
        last.faults.push(fault);
    }
    let mut shrinker = Shrinker { judge, bug: &suspect.bug, story: story.clone(), executions, fuel: 0 };
    shrinker.drop_what_is_needless()?;
    shrinker.move_earlier()?;
    let shrunk = shrinker.story;
    match Finding::confirm(judge, &shrunk, &suspect.bug, executions)? {
        None if shrunk != story => Finding::confirm(judge, &story, &suspect.bug, executions),
        confirmed => Ok(confirmed),
    }
}

impl Shrinker<'_> {
    /// Takes the changed story, up to the act that shows the bug, if one does.
    fn attempt(&mut self, change: impl FnOnce(&mut Story)) -> Result<bool, Error> {
        let mut story = self.story.clone();
        change(&mut story);
        let acts = self.judge.tell(&story)?;
        *self.executions += acts.iter().map(|(_, judged)| judged.executions).sum::<u64>();
        self.fuel += acts.iter().map(|(_, judged)| judged.ran.fuel).sum::<u64>();
        let shown = acts.iter().position(|(_, judged)| judged.shows(self.bug).is_some());
        if let Some(last) = shown {
            story.0.truncate(last + 1);
            self.story = story;
        }
        Ok(shown.is_some())
    }

    /// The act and the position within it of each fault, last first.
    fn places(&self) -> Vec<(usize, usize)> {
        self.story
            .0
            .iter()
            .enumerate()
            .flat_map(|(act, played)| (0..played.faults.len()).map(move |fault| (act, fault)))
            .rev()
            .collect()
    }

    fn fault(&self, (act, fault): (usize, usize)) -> Option<Injection> {
        self.story.0.get(act)?.faults.get(fault).copied()
    }

    fn drop_what_is_needless(&mut self) -> Result<(), Error> {
        for place @ (act, fault) in self.places() {
            if self.fault(place).is_some() {
                self.attempt(|story| _ = story.0[act].faults.remove(fault))?;
            }
        }
        for act in (0..self.story.0.len()).rev() {
            if act + 1 < self.story.0.len() && self.story.0[act].faults.is_empty() {
                self.attempt(|story| _ = story.0.remove(act))?;
            }
        }
        Ok(())
    }

    fn move_earlier(&mut self) -> Result<(), Error> {
        for place @ (act, index) in self.places().into_iter().rev() {
            let Some(Injection { send, .. }) = self.fault(place) else { continue };
            let simpler = match send.stimulus {
                Stimulus::Power(Some(1..)) => Some(Stimulus::Power(Some(0))),
                Stimulus::Fault(Fault::Io { error, lasting: true }) => {
                    Some(Stimulus::Fault(Fault::Io { error, lasting: false }))
                }
                _ => None,
            };
            if let Some(simpler) = simpler {
                self.attempt(|story| story.0[act].faults[index].send.stimulus = simpler)?;
            }
            // An injected error waits for the next operation, so an earlier call would only point at the wrong line.
            let (When::Call(call), Stimulus::Signal(_) | Stimulus::Power(_)) = (send.when, send.stimulus)
            else {
                continue;
            };
            let halves = (1..u64::BITS)
                .map(|shift| call - (call >> shift))
                .filter(|earlier| *earlier > SCANNED_CALLS && *earlier < call);
            for earlier in (1..call.min(SCANNED_CALLS + 1)).chain(halves) {
                if self.fuel > FUEL_LIMIT
                    || self.fault(place).is_none()
                    || self.attempt(|story| story.0[act].faults[index].send.when = When::Call(earlier))?
                {
                    break;
                }
            }
        }
        Ok(())
    }
}
