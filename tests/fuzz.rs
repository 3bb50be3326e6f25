//! The fuzzer, through the binary and the public API.

mod budgets;
mod kept;
mod oracles;
mod output;
mod search;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use winddown::Loader;
use winddown::fuzz::{self, Kind, Options, Report};
use winddown::scenario::{Dir, Guest, Scenario};

use crate::support::{Ran, cache, guest, winddown};

/// More than any campaign here needs to run out of things to try.
const PLENTY: u64 = 20_000;

/// Scripts with one bug each, and its kind. They start with the file `data/a`.
const TORN: &str = "plain read=data/a write=data/a";
const BUGS: [(&str, Kind); 5] = [
    (TORN, Kind::TornFile),
    ("plain remove=data/a append=data/a", Kind::CannotRestart),
    ("probe write=data/t listen=TERM,INT remove=data/t", Kind::Leftover),
    ("probe task=job sleep=5 finish", Kind::LostWork),
    ("probe listen=TERM,INT wait panic=late", Kind::Trap),
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/fixtures").join(name)
}

fn loader() -> Loader {
    Loader::default().cache(cache())
}

/// A prebuilt guest's name and then its arguments, with `data`, under these families of single faults or else all.
fn scenario(line: &str, faults: &str) -> Scenario {
    let mut words = line.split(' ');
    let path = guest(words.next().unwrap());
    let dir = vec![Dir { host: fixture("data"), guest: "data".into() }];
    let mut scenario =
        Scenario::from(Guest { args: words.map(Into::into).collect(), dir, ..Guest::new(path) });
    scenario.fuzz.depth = 1;
    if !faults.is_empty() {
        scenario.fuzz.faults = faults.split(',').map(|family| family.parse().unwrap()).collect();
    }
    scenario
}

fn campaign(scenario: &Scenario) -> Report {
    fuzz::run(scenario, &loader(), &Options::executions(PLENTY)).unwrap()
}

fn kinds(report: &Report) -> Vec<Kind> {
    report.findings.iter().map(|finding| finding.kind).collect()
}

/// A user's working folder, with `data/a`, the fixtures' guests and the scripted ones.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("data")).unwrap();
        let guests = ["plain", "probe"].map(|name| (guest(name), name));
        for (from, to) in ["data/a", "save.wat", "copy.wat", "stamp.wat"]
            .map(|name| (fixture(name), name))
            .into_iter()
            .chain(guests)
        {
            fs::copy(from, project.path(to)).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A whole command line, split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = winddown();
        command.current_dir(&self.0).args(line.split(' '));
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::unrecorded(self.command(line).output().unwrap())
    }

    /// `winddown fuzz` of single faults with `data`, and the JSON that it prints.
    #[track_caller]
    fn fuzz(&self, line: &str) -> (Ran, Value) {
        let ran = self.run(&format!("fuzz --json --depth 1 --executions {PLENTY} --dir data {line}"));
        let json = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:#?}"));
        (ran, json)
    }

    /// The file of the only finding of a [campaign](Self::fuzz).
    #[track_caller]
    fn find(&self, line: &str) -> String {
        let (ran, json) = self.fuzz(line);
        assert_eq!((ran.status(), json["findings"].as_array().unwrap().len()), (1, 1), "{ran:#?}");
        json["findings"][0]["file"].as_str().unwrap().into()
    }

    fn edit(&self, name: &str, from: &str, to: &str) {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(from), "`{from}` is not in {text}");
        fs::write(self.path(name), text.replace(from, to)).unwrap();
    }
}
