//! The fuzzer against `examples/bugs`: it finds each bug, and nothing in the program with the fix.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use winddown::Loader;
use winddown::fuzz::Kind::{
    CannotRestart, Check, Diverged, FalseSuccess, Hang, Leftover, LostWork, NotDurable, TornFile, Trap,
    TwoHolders,
};
use winddown::fuzz::{self, Finding, Kind, Options};
use winddown::scenario::fuzz::{Family, Settings};
use winddown::scenario::{Scenario, Span};

use crate::support::cache;

/// Each bug's folder, and the kind of finding that it is.
const BUGS: &[(&str, Kind)] = &[
    ("01-dropped-request", LostWork),
    ("02-idle-connection", Hang),
    ("03-work-while-stopping", Hang),
    ("04-leaked-counter", Hang),
    ("05-late-handler", Leftover),
    ("06-half-built", Trap),
    ("07-second-signal", Trap),
    ("08-lost-wakeup", Hang),
    ("09-erased-signal", Hang),
    ("11-store-closed-first", LostWork),
    ("12-hook-exits", Leftover),
    ("13-hook-fails", Leftover),
    ("14-buffered-log", Check),
    ("15-forgotten-timer", Hang),
    ("16-endless-retry", Hang),
    ("17-summed-timeouts", Hang),
    ("18-fatal-exit-zero", FalseSuccess),
    ("19-scratch-files", Leftover),
    ("20-truncated-settings", TornFile),
    ("21-unsynced-rename", TornFile),
    ("22-unsynced-folder", NotDurable),
    ("23-early-acknowledgement", NotDurable),
    ("24-ignored-write-error", FalseSuccess),
    ("25-retried-sync", NotDurable),
    ("26-torn-tail", Check),
    ("27-crash-in-recovery", Diverged),
    ("28-partial-download", Diverged),
    ("29-half-initialised", CannotRestart),
    ("30-repeated-batch", Diverged),
    ("31-early-commit", Diverged),
    ("32-reused-pid", CannotRestart),
    ("33-empty-lock", CannotRestart),
    ("34-stale-lock-race", TwoHolders),
    ("35-lock-broken-by-age", TwoHolders),
    ("36-foreign-unlock", TwoHolders),
];

/// A search for a bug ends as soon as it is found, so this is only spent on a miss.
const EXECUTIONS_TO_FIND: u64 = 20_000;

/// What a campaign that should find nothing may spend.
const EXECUTIONS_TO_PASS: u64 = 400;

/// `WINDDOWN_EXECUTIONS` replaces that budget, and runs the scenarios exactly as they are written.
fn thorough_budget() -> Option<u64> {
    env::var("WINDDOWN_EXECUTIONS").ok().map(|count| count.parse().unwrap())
}

fn suite() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/bugs")
}

fn scenario(bug: &str, variant: &str) -> Scenario {
    let mut scenario = Scenario::load(suite().join(bug).join(variant).with_extension("toml")).unwrap();
    // Programs that tick for ever would take most of a debug build's time.
    // Rivals for a lock are left alone, since they rightly wait for minutes.
    if thorough_budget().is_none() && scenario.guests.len() == 1 {
        scenario.horizon = Span(Duration::from_secs(15));
    }
    scenario
}

fn loader() -> Loader {
    Loader::default().cache(cache())
}

#[track_caller]
fn assert_passes(name: &str, scenario: &Scenario) {
    let executions = thorough_budget().unwrap_or(EXECUTIONS_TO_PASS);
    let report = fuzz::run(scenario, &loader(), &Options::executions(executions)).unwrap();
    assert!(report.findings.is_empty(), "{name}: {report}");
}

fn faults(finding: &Finding) -> Vec<String> {
    finding.faults.iter().map(|fault| format!("{} in life {}", fault.send, fault.life)).collect()
}

#[test]
fn every_folder_of_the_suite_is_listed() {
    let names = fs::read_dir(suite()).unwrap().map(|entry| entry.unwrap().file_name());
    let mut folders: Vec<_> = names.filter(|name| name != "seeds").collect();
    folders.sort();
    assert_eq!(folders, BUGS.iter().map(|(bug, _)| *bug).collect::<Vec<_>>());
}

/// With `--nocapture`, this prints the faults and executions in `docs/reference/bugs.md`.
#[test]
fn each_bug_is_found_as_its_own_kind() {
    for &(bug, kind) in BUGS {
        let options = Options::executions(EXECUTIONS_TO_FIND);
        let report = fuzz::watch(&scenario(bug, "broken"), &loader(), &options, |progress| {
            let is_found = progress.findings.iter().any(|finding| finding.kind == kind);
            if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
        .unwrap();

        // Both programs that lose work also hide that behind status 0, which is a bug of its own.
        let expected = if kind == LostWork { vec![FalseSuccess, kind] } else { vec![kind] };
        let kinds: Vec<_> = report.findings.iter().map(|finding| finding.kind).collect();
        assert_eq!(kinds, expected, "{bug}: {report}");
        let faults = faults(report.findings.last().unwrap());
        println!("{bug}: {faults:?} after {} executions", report.executions);
    }
}

#[test]
fn no_fixed_program_has_a_finding() {
    for (bug, _) in BUGS {
        assert_passes(bug, &scenario(bug, "fixed"));
    }
}

#[test]
fn a_trade_that_may_be_deliberate_is_no_finding_until_it_is_ruled_out() {
    for bug in ["14-buffered-log", "23-early-acknowledgement", "30-repeated-batch"] {
        let undeclared = Scenario { fuzz: Settings::default(), ..scenario(bug, "broken") };
        assert_passes(bug, &undeclared);
    }
}

/// This store fails loudly when a sync does. Its next life appends after a record that will never land.
#[test]
fn data_that_an_earlier_life_failed_to_sync_is_not_held_against_a_later_one() {
    let faults = vec![Family::Io, Family::Power];
    let fuzz = Settings { durable: vec!["/data".into()], faults, ..Settings::default() };
    assert_passes("a plain log", &Scenario { fuzz, ..scenario("26-torn-tail", "broken") });
}
