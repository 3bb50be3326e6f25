//! Every fault that a plan can hold.

use std::collections::BTreeSet;
use std::time::Duration;

use winddown::record::{Cause, Deadline, Kind};
use winddown::scenario::{DiskModel, Guest, Restart, Scenario};
use winddown::sim::Simulator;

use super::{Played, play, read, scripted, simulator, with_data};
use crate::support::file;

/// The raw calls of this script, on an empty folder.
fn raw_calls(script: &str, model: DiskModel) -> Simulator {
    let (folder, stdin) = (tempfile::tempdir().unwrap(), file(script));
    let guest = Guest { stdin: Some(stdin.to_path_buf()), ..with_data("raw-calls", &folder) };
    simulator(Scenario { disk_model: model, ..guest.into() })
}

/// Each call's answer, with an error cut down to its name.
fn answers(played: &Played) -> Vec<String> {
    let answer = |line: &str| {
        let answer = line.split_once(" -> ").unwrap().1;
        if answer.starts_with("Err") { answer.split('"').nth(1).unwrap().into() } else { answer.into() }
    };
    played.stdout().lines().map(answer).collect()
}

/// An execution for each call that `fault` can come before.
fn at_every_call(simulator: &Simulator, fault: &str) -> impl Iterator<Item = Played> {
    let calls = play(simulator, "").execution.calls;
    (1..=calls).map(move |call| play(simulator, &format!("{fault}@call:{call}")))
}

/// The operations that injected errors struck.
fn struck(played: &Played) -> Vec<String> {
    let operations = played.events.iter().filter_map(|event| match &event.kind {
        Kind::IoFailed { operation, path, .. } => Some(format!("{operation} {path}")),
        _ => None,
    });
    operations.collect()
}

fn set<const N: usize>(texts: [&str; N]) -> BTreeSet<String> {
    texts.map(Into::into).into()
}

#[test]
fn an_error_strikes_each_operation_that_can_fail_that_way() {
    let folder = tempfile::tempdir().unwrap();
    let simulator = simulator(with_data("saves", &folder));
    let operations = |fault| {
        let failures = at_every_call(&simulator, fault).flat_map(|played| {
            assert_eq!(struck(&played).len(), usize::from(played.status()));
            struck(&played)
        });
        failures.collect::<BTreeSet<_>>()
    };
    let needing_space = set(["open data/state.tmp", "write data/state.tmp", "sync data/state.tmp"]);
    assert_eq!(operations("ENOSPC"), needing_space);
    assert_eq!(operations("EIO"), &needing_space | &set(["rename data/state.tmp", "open data", "sync data"]));
}

#[test]
fn an_error_strikes_once_unless_it_is_lasting() {
    let simulator =
        raw_calls("create-directory-at 0 a\ncreate-directory-at 0 b\nreadlink-at 0 c", DiskModel::Linux);
    let after = |fault| answers(&play(&simulator, &format!("{fault}@0s"))).join(" ");
    assert_eq!(after("EIO"), "io Ok(()) no-entry");
    assert_eq!(after("EIO:lasting"), "io io no-entry");
    assert_eq!(after("ENOSPC"), "insufficient-space Ok(()) no-entry");
    assert_eq!(after("ENOSPC:lasting"), "insufficient-space insufficient-space no-entry");
}

#[test]
fn a_lasting_error_ends_with_its_life() {
    let folder = tempfile::tempdir().unwrap();
    let guest = Guest { restart: Some(Restart::OnFailure), ..with_data("saves", &folder) };
    let played = play(&simulator(guest), "EIO:lasting@0s");
    assert_eq!((played.status(), played.end().1.life, struck(&played).len()), (0, 2, 1));
}

#[test]
fn a_full_disk_takes_the_start_of_a_write() {
    let simulator = raw_calls("open-at 0 0 f 1 2\nwrite 1 12345678 0\nwrite 1 5678 4", DiskModel::Linux);
    let short = at_every_call(&simulator, "ENOSPC").find(|played| answers(played)[1] == "Ok(4)").unwrap();
    assert_eq!(answers(&short)[2], "insufficient-space");
    assert_eq!(read(&simulator, &short.execution.disk, "f").unwrap(), b"1234");
}

#[test]
fn after_a_failed_sync_the_data_is_readable_but_never_lands() {
    let simulator =
        raw_calls("open-at 0 0 f 1 3\nwrite 1 new 0\nsync 1\nsync 1\nread 1 9 0", DiskModel::Linux);
    let luckiest_loss = format!("POWER:{}@exit EIO", u64::MAX);
    let failed = at_every_call(&simulator, &luckiest_loss).find(|played| answers(played)[2] == "io").unwrap();
    assert_eq!(answers(&failed)[3..], ["Ok(())", r#"Ok(("new", false))"#]);
    assert_eq!(read(&simulator, &failed.execution.disk, "f").unwrap(), [0; 3]);
}

#[test]
fn one_growth_of_memory_is_refused() {
    let simulator = simulator(Guest {
        restart: Some(Restart::OnFailure),
        ..scripted("plain sleep=2 allocate=8 say=done")
    });
    let played = play(&simulator, "NOMEM@1ms");
    let trapped = |kind: &Kind| matches!(kind, Kind::Ended(ending) if ending.status == 134);
    assert!(played.events.iter().any(|event| trapped(&event.kind)), "{:#?}", played.events);
    assert_eq!((played.stdout().as_str(), played.end().1.life), ("done\n", 2));
}

#[test]
fn a_freeze_holds_up_a_guest_that_computes() {
    let simulator = simulator(scripted("plain compute=1000000 say=done"));
    let delay = play(&simulator, "FREEZE:5s@1ms").end().0 - play(&simulator, "").end().0;
    assert_eq!(delay, Duration::from_secs(5));
}

#[test]
fn a_freeze_holds_up_a_waiting_guest_only_past_its_wake() {
    let simulator = simulator(scripted("plain sleep=2000 clock"));
    assert_eq!(play(&simulator, "FREEZE:500ms@1s").numbers(), play(&simulator, "").numbers());
    assert_eq!(play(&simulator, "FREEZE:5s@1s").numbers()[0] / 1_000_000, 6000);
    assert_eq!(play(&simulator, "FREEZE:5s@1s FREEZE:5s@2s").numbers()[0] / 1_000_000, 11_000);
}

#[test]
fn a_frozen_guest_meets_its_deadline_without_burning_fuel() {
    for work in ["wait", "spin"] {
        let simulator = simulator(scripted(&format!("probe listen=TERM ready {work}")));
        let played = play(&simulator, "FREEZE:1m@1ms TERM@1s");
        let (at, ending) = played.end();
        assert_eq!((at.as_secs(), &ending.cause), (11, &Cause::Deadline { deadline: Deadline::Grace }));
        assert_eq!((played.stdout().as_str(), ending.drain.unwrap().fuel), ("", Some(0)), "{work}");
    }
}

#[test]
fn a_kill_keeps_what_was_written_and_syncs_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let simulator = simulator(with_data("plain write=data/f sleep=9000", &folder));
    let left = |faults| read(&simulator, &play(&simulator, faults).execution.disk, "f");
    assert_eq!(left("KILL@1s").unwrap(), b"written");
    assert_eq!(left("KILL@1s POWER:0@exit"), None);
}

#[test]
fn a_power_loss_at_any_call_leaves_an_atomic_save_whole() {
    let folder = tempfile::tempdir().unwrap();
    for disk_model in [DiskModel::Linux, DiskModel::Posix] {
        let simulator = simulator(Scenario { disk_model, ..with_data("saves", &folder).into() });
        let mut versions = BTreeSet::new();
        for played in at_every_call(&simulator, "POWER") {
            assert_eq!((played.status(), &played.end().1.cause), (137, &Cause::PowerLoss));
            versions.insert(read(&simulator, &played.execution.disk, "state"));
        }
        assert_eq!(versions, [None, Some(vec![b'1'; 32]), Some(vec![b'2'; 32]), Some(vec![b'3'; 32])].into());
    }
}

#[test]
fn the_disk_models_differ_over_a_synced_file_after_the_exit() {
    let left = |model| {
        let simulator = raw_calls("open-at 0 0 f 1 2\nwrite 1 new 0\nsync 1", model);
        let played = play(&simulator, "POWER:0@exit");
        assert_eq!(played.status(), 0);
        read(&simulator, &played.execution.disk, "f")
    };
    assert_eq!([DiskModel::Linux, DiskModel::Posix].map(left), [Some(b"new".into()), None]);
}

#[test]
fn the_next_life_starts_on_the_disk_that_a_power_loss_left() {
    let folder = tempfile::tempdir().unwrap();
    let guest = with_data("plain append=data/log read=data/log sleep=2000", &folder);
    let simulator = simulator(Guest { restart: Some(Restart::OnFailure), ..guest });
    assert_eq!(play(&simulator, "POWER:0@1s").stdout(), "x\nx\n");
    assert_eq!(play(&simulator, &format!("POWER:{}@1s", u64::MAX)).stdout(), "x\nxx\n");
}
