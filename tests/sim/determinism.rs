//! An execution is a function of its guests, scenario, seed and plan.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::{fs, thread};

use winddown::record::{Event, Kind, World, Writer};
use winddown::scenario::Scenario;
use winddown::sim::{Plan, Simulator};

use super::{Played, loader, play, simulator, with_data};
use crate::support::{example, winddown};

const THREADS: usize = 4;

fn two_guests() -> Scenario {
    Scenario::load(example("two-guests")).unwrap()
}

fn bulk(scenario: &Scenario) -> Simulator {
    Simulator::bulk(scenario, &loader(), NonZeroUsize::new(THREADS).unwrap()).unwrap()
}

fn record(simulator: &Simulator) -> String {
    let mut bytes = Vec::new();
    let mut writer = Writer::new(&mut bytes, World::Simulated { seed: 0 }).unwrap();
    simulator.execute(&Plan::default(), |events| writer.write(events).unwrap()).unwrap();
    drop(writer);
    String::from_utf8(bytes).unwrap()
}

/// The distinct records of this many runs, spread over threads.
fn records(runs: usize, record: impl Fn() -> String + Sync) -> BTreeSet<String> {
    thread::scope(|scope| {
        let share = || (0..runs / THREADS).map(|_| record()).collect::<BTreeSet<_>>();
        let threads = [(); THREADS].map(|()| scope.spawn(share));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

fn record_of_a_process(flags: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut command = winddown();
    command.current_dir(&folder).args(["run", "--sim", "--record", "record"]).args(flags);
    assert!(command.arg(example("two-guests")).output().unwrap().status.code() == Some(143));
    fs::read_to_string(folder.path().join("record")).unwrap()
}

fn without_stacks(mut events: Vec<Event>) -> Vec<Event> {
    for event in &mut events {
        if let Kind::Ended(ending) = &mut event.kind {
            ending.snapshot.backtrace.clear();
            ending.snapshot.open.iter_mut().for_each(|handle| handle.origin = None);
        }
    }
    events
}

#[test]
fn a_thousand_runs_on_several_threads_give_one_record() {
    let simulator = bulk(&two_guests());
    assert_eq!(records(1000, || record(&simulator)).len(), 1);
}

#[test]
fn threads_and_processes_give_one_record_with_or_without_the_cache() {
    let simulator = simulator(two_guests());
    let mut all = records(8, || record(&simulator));
    all.extend(records(8, || record_of_a_process(&[])));
    all.insert(record_of_a_process(&["--no-cache"]));
    assert_eq!(all.len(), 1, "{all:#?}");
}

#[test]
fn each_seed_gives_its_own_execution() {
    let simulator = bulk(&two_guests());
    let outputs = (0..20).map(|seed| Played::new(&simulator, &Plan::default().seed(seed)).stdout());
    assert_eq!(outputs.collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn bulk_executions_differ_from_single_ones_only_in_stacks() {
    let folder = tempfile::tempdir().unwrap();
    let cases = [
        (two_guests(), ["", "KILL@100us", "FREEZE:1s@ready", "NOMEM@0s"]),
        (with_data("saves", &folder).into(), ["", "KILL@fuel:9000", "POWER@call:30", "ENOSPC@call:20"]),
    ];
    for (scenario, plans) in cases {
        let simulators = [simulator(scenario.clone()), bulk(&scenario)];
        for plan in plans {
            let [single, bulk] = simulators.each_ref().map(|simulator| play(simulator, plan));
            assert_eq!(without_stacks(single.events), bulk.events, "{plan}");
            assert_eq!(single.execution.disk.fingerprint(), bulk.execution.disk.fingerprint());
        }
    }
}
