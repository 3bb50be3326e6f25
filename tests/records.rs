//! The record file, and `report`, which shows it.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{assert_refused, command, command_for, file, guest, record, run, winddown};

const HOSTILE: &str = "\x1b[2J\x07\r\nwinddown: forged\u{202e}";
const ESCAPED: &str = r"\u{1b}[2J\u{7}\r\nwinddown: forged\u{202e}";

fn record_of(mut command: Command) -> String {
    let record = file("");
    command.arg("--record").arg(&record).output().unwrap();
    fs::read_to_string(record).unwrap()
}

fn overdue() -> String {
    record_of(command("probe task=upload listen=TERM ready spin --send TERM@ready --grace 10ms"))
}

fn report_command(record: &Path) -> Command {
    let mut command = winddown();
    command.args(["report", "--events"]).arg(record);
    command
}

fn report(record: &str) -> String {
    let output = report_command(&file(record)).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_record_is_a_versioned_header_and_then_one_event_a_line() {
    let lines: Vec<Value> = overdue().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [header, events @ ..] = &lines[..] else { panic!("the record is empty") };
    assert_eq!([&header["format"], &header["version"]], [&json!("winddown-record"), &json!(1)]);
    assert!(events.is_sorted_by_key(|event| event["at_ns"].as_u64().unwrap()));

    let ended = events.last().unwrap();
    let fixed = ["event", "guest", "cause", "status", "lost"].map(|key| &ended[key]);
    assert_eq!(json!(fixed), json!(["ended", "probe", "deadline", 137, ["upload"]]));
    assert!(ended["drain"]["time_ns"].is_u64() && ended["open"][0]["label"] == "upload", "{ended}");
}

#[test]
fn each_cause_has_its_name_in_the_record() {
    for (script, cause) in [("exit=3", "exit"), ("unknown", "trap"), ("spin --send TERM@1ms", "signal")] {
        let record = record_of(command(&format!("steps.wat {script}")));
        assert!(record.contains(&format!(r#"{{"event":"ended","cause":"{cause}""#)), "{record}");
    }
}

#[test]
fn a_burst_of_events_is_recorded_whole() {
    let ran = run("probe churn=10000");
    assert_eq!((ran.status(), ran.events.len()), (0, 20_002));
}

#[test]
fn a_record_never_overwrites_the_guest() {
    let copy = file(fs::read(guest("steps.wat")).unwrap());
    assert_refused(command_for(&copy, "--record").arg(&copy), &["would overwrite", "choose another"]);
    assert_eq!(fs::read(&copy).unwrap(), fs::read(guest("steps.wat")).unwrap());
}

#[test]
fn a_record_replaces_only_a_record() {
    let notes = file("my notes");
    assert_refused(command("steps.wat --record").arg(&notes), &["is there already"]);
    assert_eq!(fs::read_to_string(&notes).unwrap(), "my notes");
    assert!(command("steps.wat --record").arg(file(r#"{"format":"wind"#)).status().unwrap().success());
}

#[cfg(target_os = "linux")]
#[test]
fn a_record_that_cannot_be_written_fails_the_run() {
    assert_refused(&mut command("steps.wat --record /dev/full"), &["cannot write the record"]);
}

#[test]
fn report_tells_the_story_in_order() {
    let report = report(&overdue());
    let mut rest = &*report;
    for part in [
        "A real run",
        "started",
        "began \"upload\"",
        "is ready",
        "was sent TERM",
        "is draining, with 10ms",
        "killed at its deadline",
        "task \"upload\"",
        "It lost 1 task",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("`{part}` is out of place in:\n{report}")).1;
    }
}

#[test]
fn report_shows_what_a_killed_host_left() {
    let whole = overdue();
    let without_ending = &whole[..=whole.trim_end().rfind('\n').unwrap()];
    assert!(
        report(without_ending)
            .ends_with("probe had not ended: the run is still going, or its host was killed.\n")
    );
    assert!(report(whole.lines().next().unwrap()).contains("No guest had started"));
    let torn = report(&whole[..whole.len() - 20]);
    assert!(torn.contains("is draining") && torn.contains("line 7 was cut short"), "{torn}");
}

#[test]
fn a_record_can_be_cut_at_any_byte() {
    let mut command = command("probe");
    command.args(["task=é\u{1}😀", "panic=x"]);
    let whole = record_of(command).into_bytes();
    let header = whole.iter().position(|byte| *byte == b'\n').unwrap();
    for length in header..whole.len().min(1000) {
        for event in winddown::record::Reader::new(&whole[..length]).unwrap() {
            assert!(
                matches!(event, Ok(_) | Err(winddown::record::ReadError::CutShort(_))),
                "{length}: {event:?}"
            );
        }
    }
}

#[test]
fn report_refuses_damaged_newer_and_foreign_files() {
    let whole = overdue();
    for (contents, words) in [
        (whole.replace(r#"{"event":"ready""#, "garbage"), "line 4 is damaged"),
        (whole.replace(r#""version":1"#, r#""version":2"#), "upgrade winddown"),
        (whole.replace(r#""version":1"#, r#""version":"1""#), "line 1 is damaged"),
        (whole[..40].into(), "line 1 was cut short"),
        (r#"{"name":"other"}"#.into(), "winddown run --record"),
        (String::new(), "it is empty"),
    ] {
        assert_refused(&mut report_command(&file(contents)), &[words]);
    }
    assert_refused(&mut report_command(&guest("plain")), &["not a winddown record"]);
    assert_refused(&mut report_command("absent.jsonl".as_ref()), &["absent.jsonl", "winddown run --record"]);
}

#[test]
fn hostile_labels_and_paths_stay_text() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a"), "").unwrap();
    let hostile = || {
        let mut command = command("probe --grace 10ms");
        command.current_dir(&folder).arg(format!("--dir=.::/{HOSTILE}")).arg(format!("hold=/{HOSTILE}/a"));
        command.args(["task", "activity", "stopping"].map(|step| format!("{step}={HOSTILE}"))).arg("spin");
        command
    };
    let ran = record(&mut hostile());
    assert_eq!(ran.ending().lost, [HOSTILE]);
    for text in [&ran.stderr, &report(&record_of(hostile()))] {
        assert!(text.matches(ESCAPED).count() >= 5, "{text}");
        assert_eq!(text.matches("forged").count(), text.matches(ESCAPED).count(), "{text}");
    }
}

#[test]
fn a_hostile_function_name_stays_text() {
    let module = file(r#"(module (func (@name "\1b[2J\07") (export "_start") unreachable))"#);
    record(&mut command_for(&module, "")).says(r"at \u{1b}[2J\u{7}");
}

#[test]
fn a_long_label_is_cut() {
    let ran = run(&format!("probe task=a{} drop", "é".repeat(5000)));
    assert_eq!(ran.ending().lost, [format!("a{}…", "é".repeat(127))]);
}
