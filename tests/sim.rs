//! The simulated world, through the binary and the public API.

mod clock;
mod determinism;
mod faults;
mod folders;
mod imports;

use std::path::Path;
use std::time::Duration;

use winddown::Loader;
use winddown::record::{Ending, Event, Kind, Stream};
use winddown::scenario::{Dir, Guest, Scenario};
use winddown::sim::Disk;
use winddown::sim::{Execution, Plan, Simulator};

use crate::support::{cache, guest};

/// A prebuilt guest's name and then its arguments, split at spaces.
fn scripted(line: &str) -> Guest {
    let mut words = line.split_whitespace();
    let path = guest(words.next().unwrap());
    Guest { args: words.map(Into::into).collect(), ..Guest::new(path) }
}

/// A [`scripted`] guest that sees `folder` as `data`.
fn with_data(line: &str, folder: impl AsRef<Path>) -> Guest {
    Guest { dir: vec![Dir { host: folder.as_ref().into(), guest: "data".into() }], ..scripted(line) }
}

fn loader() -> Loader {
    Loader::default().cache(cache())
}

fn simulator(scenario: impl Into<Scenario>) -> Simulator {
    Simulator::new(&scenario.into(), &loader()).unwrap()
}

/// Executes with these triggers, split at spaces.
fn play(simulator: &Simulator, triggers: &str) -> Played {
    let plan =
        triggers.split_whitespace().fold(Plan::default(), |plan, text| plan.send(text.parse().unwrap()));
    Played::new(simulator, &plan)
}

/// A file in `data`.
fn read(simulator: &Simulator, disk: &Disk, path: &str) -> Option<Vec<u8>> {
    simulator.read_file(disk, &format!("data/{path}"))
}

struct Played {
    execution: Execution,
    events: Vec<Event>,
}

impl Played {
    fn new(simulator: &Simulator, plan: &Plan) -> Self {
        let mut events = Vec::new();
        let execution = simulator.execute(plan, |batch| events.extend_from_slice(batch)).unwrap();
        Self { execution, events }
    }

    fn status(&self) -> u8 {
        self.execution.outcome.status
    }

    fn stdout(&self) -> String {
        let output = self.events.iter().filter_map(|event| match &event.kind {
            Kind::Output { stream: Stream::Stdout, bytes } => Some(String::from_utf8_lossy(bytes)),
            _ => None,
        });
        output.collect()
    }

    fn numbers(&self) -> Vec<u64> {
        self.stdout().lines().filter_map(|line| line.parse().ok()).collect()
    }

    /// When and how the last life ended.
    fn end(&self) -> (Duration, &Ending) {
        let ended = self.events.iter().rev().find_map(|event| match &event.kind {
            Kind::Ended(ending) => Some((event.at, &**ending)),
            _ => None,
        });
        ended.unwrap()
    }
}
