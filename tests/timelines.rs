//! The views of a record, a finding and a campaign: lanes, pages and traces.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempPath;
use unicode_width::UnicodeWidthStr;

use crate::support::{assert_refused, command, file, guest, winddown};

const HOSTILE: &str = "\"'></title></svg></script><img src=x>&amp;\x1b[2J\u{202e}宽字";

#[track_caller]
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

#[track_caller]
pub fn assert_fits(text: &str) {
    assert_eq!(text.lines().find(|line| line.width() > 80), None, "{text}");
}

fn report(record: &Path) -> Command {
    let mut command = winddown();
    command.arg("report").arg(record);
    command
}

fn written(record: &Path, flag: &str) -> String {
    let view = file("");
    printed(report(record).arg(flag).arg(&view));
    fs::read_to_string(view).unwrap()
}

fn slices(record: &Path) -> Vec<Value> {
    let trace: Value = serde_json::from_str(&written(record, "--perfetto")).unwrap();
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").cloned().collect()
}

fn recorded(command: &mut Command) -> TempPath {
    let record = file("");
    command.arg("--record").arg(&record).output().unwrap();
    record
}

fn overdue() -> TempPath {
    recorded(&mut command("drain --sim --send TERM@450ms --grace 70ms"))
}

fn record_of(events: impl IntoIterator<Item = Value>) -> TempPath {
    let header = json!({ "format": "winddown-record", "version": 1, "winddown": "0", "world": "real" });
    file([header].into_iter().chain(events).map(|line| format!("{line}\n")).collect::<String>())
}

#[test]
fn lanes_tell_the_story_without_colour() {
    let text = printed(&mut report(&overdue()));
    let lanes = "
            0s        100ms     200ms     300ms     400ms         520ms
                                                         v TERM
drain       =============================================~~~~~~~X deadline 137
  work      -- job 1 -----------o- job 2 -----------o- job 3 ---x
            = running  ~ draining  X died or failed  o finished  x lost
";
    assert!(text.contains(lanes) && text.contains("It lost 1 task: \"job 3\""), "{text}");
    assert_fits(&text);
}

fn output(stream: &str, text: impl Into<Value>) -> Value {
    json!({ "event": "output", "stream": stream, "text": text.into(), "guest": "app", "at_ns": 0 })
}

#[test]
fn a_line_is_joined_from_the_writes_to_its_own_stream() {
    let bytes = "héllo 宽\n".bytes().map(|byte| output("stdout", [byte]));
    let text =
        printed(&mut report(&record_of(bytes.chain([output("stdout", "out"), output("stderr", "err\n")]))));
    assert!(["app> héllo 宽\n", "app> out\n", "app> err\n"].iter().all(|line| text.contains(line)), "{text}");
}

#[test]
fn a_page_cuts_a_long_line_and_a_trace_leaves_nothing_out() {
    let (line, read) = ("<".repeat(1 << 20), json!({ "event": "signal-read", "signal": "TERM", "at_ns": 0 }));
    let record = record_of([output("stdout", &*line), read]);
    assert!(written(&record, "--html").len() < 100_000);
    let trace = written(&record, "--perfetto");
    assert!(trace.contains(&line) && trace.contains("read TERM"));
}

#[test]
fn a_wait_for_a_lock_is_drawn_until_it_is_given_up() {
    let top = crate::support::written(
        "guest = [
            { name = 'a', path = LOCKER, args = ['lock=L', 'ready', 'sleep=1000'] },
            { name = 'b', path = LOCKER, args = ['timeout=100', 'lock=L', 'sleep=2000'], after = ['a'] },
        ]",
    );
    let record = recorded(winddown().args(["run", "--sim"]).arg(top.path().join("plan/run.toml")));
    let wait = slices(&record).into_iter().find(|slice| slice["name"] == "waits for L").unwrap();
    assert_eq!((wait["dur"].as_f64().unwrap() / 1000.0).round(), 100.0);
}

#[test]
fn colour_adds_nothing_but_colour() {
    let record = overdue();
    let coloured = printed(report(&record).env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR"));
    assert!(coloured.contains('\x1b'));
    let trimmed = |text: &str| Vec::from_iter(text.lines().map(str::trim_end)).join("\n");
    assert_eq!(
        trimmed(&anstream::adapter::strip_str(&coloured).to_string()),
        trimmed(&printed(&mut report(&record)))
    );
}

#[test]
fn a_trace_has_the_phases_and_the_work() {
    let slices = slices(&overdue());
    let named = |name: &str| slices.iter().find(|slice| slice["name"] == name).unwrap();
    assert_eq!((&named("draining")["ts"], &named("draining")["dur"]), (&json!(450_000.0), &json!(70_000.0)));
    assert_eq!([&named("job 2")["args"]["fate"], &named("job 3")["args"]["fate"]], ["finished", "lost"]);
}

#[test]
fn hostile_text_stays_text_in_every_view() {
    let lines = [
        json!({ "event": "started", "life": 1 }),
        json!({ "event": "task-started", "id": 1, "label": HOSTILE }),
        json!({ "event": "lock-granted", "name": HOSTILE, "token": 1 }),
        json!({ "event": "output", "stream": "stdout", "text": HOSTILE.repeat(20) }),
        json!({ "event": "request-sent", "client": HOSTILE, "number": 1, "label": HOSTILE, "to": "127.0.0.1:1" }),
        json!({
            "event": "ended", "cause": "watchdog", "status": 137, "failed": true, "life": 1, "drain": null,
            "lost": [HOSTILE], "lost_count": 1, "backtrace": [{ "function": HOSTILE }], "wait": null,
            "open": [{ "kind": "file", "path": HOSTILE, "blocking": false, "age_ns": 3, "origin": null }],
            "open_omitted": 0, "unread": [],
        }),
    ];
    let record = record_of(lines.into_iter().zip(0..).map(|(mut event, at)| {
        (event["guest"], event["at_ns"]) = (HOSTILE.into(), json!(at));
        event
    }));
    let (text, page) = (printed(report(&record).env("CLICOLOR_FORCE", "1")), written(&record, "--html"));
    assert!(text.contains(r"\u{1b}[2J") && page.contains("&#60;img src=x&#62;&#38;amp;"));
    assert!(!text.contains("\x1b[2J") && !text.contains('\u{202e}') && !page.contains(['\x1b', '\u{202e}']));
    assert!(!page.contains("<img") && page.matches("</script>").count() == 1);
    assert_fits(&printed(&mut report(&record)));
    assert_eq!(slices(&record).len(), 5);
}

#[test]
fn empty_disordered_and_enormous_times_are_drawn() {
    let event = |(name, at): (&str, u64)| json!({ "event": name, "guest": "g", "at_ns": at, "life": 1, "id": 1, "label": "a", "grace_ns": u64::MAX, "fuel": null });
    let disordered = [
        ("task-finished", 9),
        ("task-started", u64::MAX),
        ("task-lost", 0),
        ("extended", 1),
        ("draining", u64::MAX),
        ("started", 0),
    ];
    for (events, bars) in [(&[][..], 0), (&[("started", 0)], 1), (&disordered, 3)] {
        let record = record_of(events.iter().copied().map(event));
        assert_fits(&printed(&mut report(&record)));
        assert!(!written(&record, "--html").contains("NaN"));
        assert_eq!(slices(&record).len(), bars);
    }
}

#[test]
fn a_long_run_is_shortened_everywhere_but_in_its_trace() {
    let record = recorded(&mut command("drain --sim --send KILL@300.1s"));
    let text = printed(&mut report(&record));
    assert!(text.lines().count() < 60 && text.contains("steps left out") && text.contains("ooox"), "{text}");
    assert!(written(&record, "--html").contains("not all of it is drawn"));
    assert_eq!(slices(&record).iter().filter(|slice| slice["cat"] == "task").count(), 1501);
}

#[test]
fn a_view_replaces_only_its_own_kind() {
    let (record, page) = (overdue(), file(""));
    let before = fs::read(&record).unwrap();
    for flag in ["--html", "--perfetto"] {
        assert_refused(report(&record).arg(flag).arg(&record), &["there already", "choose another"]);
    }
    assert_eq!(fs::read(&record).unwrap(), before);
    (0..2).for_each(|_| _ = printed(report(&record).arg("--html").arg(&page)));
    assert_refused(report(&record).arg("--perfetto").arg(&page), &["there already"]);
}

#[test]
fn a_campaign_maps_its_failures_and_a_finding_has_a_timeline() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    let flags = "--env LESSON=fuzzer/broken --dir data::/data --faults signal --depth 1 --html map.html";
    let fuzzed = winddown()
        .current_dir(&folder)
        .arg("fuzz")
        .arg(guest("lessons"))
        .args(flags.split(' '))
        .output()
        .unwrap();
    assert_eq!(fuzzed.status.code(), Some(1), "{fuzzed:?}");

    let finding = folder.path().join("findings").read_dir().unwrap().next().unwrap().unwrap().path();
    let stored: Value = serde_json::from_slice(&fs::read(&finding).unwrap()).unwrap();
    let fault = stored["plan"][0]["faults"][0]["send"].as_str().unwrap();
    let map = fs::read_to_string(folder.path().join("map.html")).unwrap();
    for part in
        [&format!(r##"href="#finding-1" title="{fault} shows"##), r#"id="finding-1""#, "TERM@call:1 passed"]
    {
        assert!(map.contains(part), "{part} is not in {map}");
    }
    for view in [printed(&mut report(&finding)), written(&finding, "--html")] {
        assert!(view.contains("leftover") && view.contains("TERM 143"), "{view}");
    }
}
