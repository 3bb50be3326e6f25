//! The scenarios that the simulator is timed on.

use std::num::NonZeroUsize;
use std::path::Path;

use winddown::scenario::{Dir, Guest, Scenario};
use winddown::sim::{Plan, Simulator};

use crate::support::{guest, loader};

/// A fixture with `seed` as its `/data`.
pub fn on_folder(fixture: &str, args: &[u32], seed: &Path) -> Scenario {
    let dir = vec![Dir { host: seed.into(), guest: "/data".into() }];
    Guest { dir, args: args.iter().map(u32::to_string).collect(), ..Guest::new(guest(fixture)) }.into()
}

/// Returns what runs one execution with no faults.
pub fn executor(scenario: &Scenario) -> impl Fn() + use<> {
    let simulator = Simulator::bulk(scenario, &loader(), NonZeroUsize::MIN).expect("the scenario loads");
    move || assert_eq!(simulator.execute(&Plan::default(), |_| {}).expect("it runs").outcome.status, 0)
}
