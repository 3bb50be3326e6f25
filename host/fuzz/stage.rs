//! Plays acts: the scenario, its verifier and its dump, on a given disk.

use std::num::NonZeroUsize;
use std::sync::OnceLock;
use std::time::Duration;

use bytes::Bytes;

use super::halt::Halt;
use super::ran::Ran;
use super::story::{Act, History, Past};
use super::transcript::Transcript;
use crate::lifecycle::GuestId;
use crate::record::{Cause, Event};
use crate::scenario::fuzz::{Family, Settings};
use crate::scenario::text::invalid;
use crate::scenario::{Guest, InvalidSetting, Restart, Scenario, Span};
use crate::sim::disk::{Disk, Fingerprint, Stat};
use crate::sim::{Closing, Plan, Setup, Simulator};
use crate::{Error, Loader};

/// The time between one act's end and the next one's start.
const RESTART_DELAY: Duration = Duration::from_secs(1);
/// Room for the others to poll their way through a guest's longest freeze.
const FREEZE_FUEL: u64 = 1_000_000_000;

pub(super) struct Stage {
    /// As the user gave it.
    pub(super) scenario: Scenario,
    pub(super) main: Simulator,
    dump: Option<Simulator>,
    verifier: Option<Simulator>,
    /// The first two again, capturing stacks. They are only needed to tell of a finding.
    telling: [OnceLock<Simulator>; 2],
    loader: Loader,
    pub(super) halt: Halt,
}

/// How an act is played.
#[derive(Clone, Copy, Debug)]
pub(super) struct Manner {
    pub(super) closing: Closing,
    pub(super) backtraces: bool,
}

impl Stage {
    pub(super) fn new(scenario: &Scenario, loader: &Loader, jobs: NonZeroUsize) -> Result<Self, Error> {
        scenario.validate()?;
        check(scenario)?;
        let loader = loader.clone().remembering();
        // The fuzzer does its own restarting and closing, and what it cuts short is bounded by its own budgets.
        let mut played = Scenario { horizon: Span::MAX, ..scenario.clone() };
        for guest in &mut played.guests {
            (guest.restart, guest.explain_after) = (Some(Restart::Never), None);
        }
        played.horizon_fuel = scenario.horizon_fuel.saturating_mul(2);
        let main = Simulator::bulk(&played, &loader, jobs)?;

        let Settings { dump, verify, verify_args, .. } = &scenario.fuzz;
        let first = Guest { send: Vec::new(), after: Vec::new(), ..played.guests[0].clone() };
        let alone = |guest| main.with_only(guest, &loader, Some(jobs));
        let dump = dump.clone().map(|args| alone(Guest { args, ..first.clone() })).transpose()?;
        let verifier = verify.as_ref().map(|path| {
            let Guest { dir, read_only_dir, env, .. } = first;
            alone(Guest { args: verify_args.clone(), dir, read_only_dir, env, ..Guest::new(path) })
        });
        Ok(Self {
            scenario: scenario.clone(),
            dump,
            verifier: verifier.transpose()?,
            main,
            telling: Default::default(),
            loader,
            halt: Halt::default(),
        })
    }

    pub(super) fn settings(&self) -> &Settings {
        &self.scenario.fuzz
    }

    pub(super) fn tries(&self, family: Family) -> bool {
        self.settings().faults.contains(&family)
    }

    pub(super) fn has_verifier(&self) -> bool {
        self.verifier.is_some()
    }

    /// Whether an embedder's code runs in executions, which winddown cannot vouch for.
    pub(super) fn has_host_functions(&self) -> bool {
        self.loader.embedding.is_some()
    }

    pub(super) fn is_single(&self) -> bool {
        self.scenario.guests.len() == 1
    }

    pub(super) fn seed_disk(&self) -> &Disk {
        &self.main.seeded().disk
    }

    pub(super) fn stat(&self, disk: &Disk, guest: GuestId, path: &str) -> Option<Stat> {
        self.main.seeded().locate(guest, path).and_then(|(root, path)| disk.stat_at(root, path, false).ok())
    }

    /// What the file at one of a guest's paths holds, if it is a file.
    pub(super) fn contents(&self, disk: &Disk, guest: GuestId, path: &str) -> Option<Fingerprint> {
        disk.file_fingerprint(self.stat(disk, guest, path)?.inode)
    }

    pub(super) fn read(&self, disk: &Disk, guest: GuestId, path: &str) -> Vec<u8> {
        self.stat(disk, guest, path).and_then(|stat| disk.read_all(stat.inode).ok()).unwrap_or_default()
    }

    pub(super) fn play(&self, history: &History, act: &Act, manner: Manner) -> Result<Ran, Error> {
        let mut simulator = self.dump.as_ref().filter(|_| act.dump).unwrap_or(&self.main);
        if manner.backtraces {
            let telling = &self.telling[usize::from(act.dump)];
            simulator = match telling.get() {
                Some(telling) => telling,
                None => simulator.with_backtraces(&self.loader).map(|made| telling.get_or_init(|| made))?,
            };
        }
        let mut closing = manner.closing;
        if act.has(Family::Freeze) {
            closing.fuel = closing.fuel.saturating_add(FREEZE_FUEL);
        }
        let plan =
            act.faults.iter().fold(Plan::default(), |plan, fault| plan.send_to(fault.guest, fault.send));
        self.execute(simulator, history, &plan, closing, None)
    }

    /// Plays the first act with no faults and keeps nothing of it, so its length costs no memory.
    pub(super) fn scout(&self, closing: Closing, mut see: impl FnMut(&Event)) -> Result<(), Error> {
        let setup = Setup { closing: Some(closing), ..Setup::on(self.seed_disk().clone()) };
        let observe = |batch: &mut Vec<Event>| self.halt.check().map(|()| batch.iter().for_each(&mut see));
        self.main.inspect(setup, &Plan::default(), observe).map(drop)
    }

    /// Runs the verifier, if there is one, on a copy of the disk that `history` left.
    pub(super) fn verify(&self, history: &History, closing: Closing) -> Result<Option<Ran>, Error> {
        let (Some(verifier), Some(Past { cause, .. })) = (&self.verifier, history.pasts.last()) else {
            return Ok(None);
        };
        let environment = [
            ("CAUSE", cause.name().into()),
            ("STATUS", cause.status().to_string()),
            ("ANSWERED", history.answered.to_string()),
        ];
        let environment = environment.map(|(name, value)| (format!("WINDDOWN_{name}"), value)).into();
        self.execute(
            verifier,
            history,
            &Plan::default(),
            closing,
            Some((history.stdout.clone(), environment)),
        )
        .map(Some)
    }

    /// The history after `act`, which went as `ran`.
    pub(super) fn after(&self, history: &History, act: Act, ran: &Ran) -> History {
        self.after_part(history, act, ran, None, ran.next_disk())
    }

    /// The history after an act that went as `ran` up to a step, and there ended by a cause, leaving `disk`.
    pub(super) fn after_part(
        &self,
        history: &History,
        act: Act,
        ran: &Ran,
        cut: Option<(usize, Cause)>,
        disk: Disk,
    ) -> History {
        let ended_in_order = cut.is_none() && ran.ended_in_order();
        let (steps, cause) = cut.unwrap_or_else(|| (ran.trace.steps.len(), ran.cause.clone()));
        let (events, time) = ran
            .trace
            .steps
            .get(steps)
            .map_or((ran.events.len(), ran.duration()), |step| (step.events, step.at));
        let (stdout, answered) =
            if self.has_verifier() && !act.dump { ran.acknowledged(events) } else { Default::default() };
        History {
            story: history.story.then(act),
            disk,
            elapsed: history.elapsed + time + RESTART_DELAY,
            pasts: history
                .pasts
                .iter()
                .cloned()
                .chain([Past { cause, ended_in_order, files: ran.files().clone(), steps }])
                .collect(),
            stdout: if history.stdout.is_empty() {
                stdout
            } else {
                [&history.stdout[..], &stdout].concat().into()
            },
            answered: history.answered + answered,
            undisturbed_dump: None,
            overran: history.overran || ran.overran,
        }
    }

    fn execute(
        &self,
        simulator: &Simulator,
        history: &History,
        plan: &Plan,
        closing: Closing,
        input: Option<(Bytes, Vec<(String, String)>)>,
    ) -> Result<Ran, Error> {
        let setup = Setup {
            disk: history.disk.clone(),
            earlier_time: history.elapsed,
            earlier_lives: history.story.0.len() as u32,
            closing: Some(closing),
            traced: true,
            input,
        };
        let mut transcript = Transcript::default();
        let (execution, inspection) = simulator
            .inspect(setup, plan, |batch| self.halt.check().and_then(|()| transcript.take(batch)))?;
        Ok(Ran::new(transcript.events, execution, inspection))
    }
}

/// A path that is in no granted folder would make its oracle pass without having looked.
fn check(scenario: &Scenario) -> Result<(), InvalidSetting> {
    let Settings { durable, lock, dump, .. } = &scenario.fuzz;
    let folders = || scenario.guests.iter().flat_map(|guest| &guest.dir).map(|dir| (dir.guest.as_str(), ()));
    if let Some(path) = durable
        .iter()
        .chain(lock)
        .find(|path| crate::scenario::locate(folders(), path.trim_end_matches('*')).is_none())
    {
        invalid!(
            "`{path}` is in no folder that a guest can write; give the guest's own path, and grant its folder with --dir"
        );
    } else if dump.is_some() && scenario.guests.len() > 1 {
        invalid!("`dump` does not say which guest prints the state; use it with one guest");
    }
    Ok(())
}
