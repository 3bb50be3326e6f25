//! What `fuzz` prints, writes and exits with.

use std::fs;

use serde_json::json;

use super::{Project, campaign, scenario};
use crate::support::assert_refused;

#[test]
fn json_and_junit_tell_of_each_finding() {
    let project = Project::new();
    let (ran, json) = project.fuzz("save.wat --faults kill --junit junit.xml --out kept");
    assert_eq!((ran.status(), &json["complete"]), (1, &json!(true)));
    assert!(json["executions"].as_u64() > Some(0) && json["seconds"].as_f64() > Some(0.0), "{json}");
    let finding = &json["findings"][0];
    let told = [&finding["kind"], &finding["path"], &finding["allowed"], &finding["faults"][0]["send"]];
    assert_eq!(json!(told), json!(["torn-file", "data/a", false, "KILL@call:3"]));
    let file = finding["file"].as_str().unwrap();
    assert!(file.starts_with("kept") && project.path(file).is_file(), "{json}");
    ran.says(&format!("winddown replay {file}"));

    let xml = fs::read_to_string(project.path("junit.xml")).unwrap();
    assert!(
        xml.contains(r#"tests="2""#) && xml.contains(r#"<failure message="torn-file: data/a is empty"#),
        "{xml}"
    );
}

#[test]
fn a_pass_leaves_no_folder_and_the_seed_as_it_was() {
    let project = Project::new();
    let (ran, json) = project.fuzz("plain append=data/a --require-complete");
    assert_eq!((ran.status(), &json["findings"]), (0, &json!([])));
    assert!(!project.path("findings").exists());
    assert_eq!(fs::read(project.path("data/a")).unwrap(), b"old");
}

#[test]
fn an_allowed_finding_is_reported_and_is_no_failure() {
    let project = Project::new();
    for (allowance, allowed) in [
        ("torn-file", true),
        ("torn-file:data", true),
        ("torn-file:data/a*", true),
        ("torn-file:data/b", false),
        ("hang", false),
    ] {
        let (ran, json) = project.fuzz(&format!("save.wat --faults kill --allow {allowance}"));
        assert_eq!(
            (ran.status() == 0, &json["findings"][0]["allowed"]),
            (allowed, &json!(allowed)),
            "{allowance}"
        );
    }
}

#[test]
fn an_incomplete_sweep_fails_only_if_a_complete_one_is_required() {
    let project = Project::new();
    let line = "fuzz plain append=data/a --dir data --executions 1 --junit junit.xml";
    for (flag, status) in [("", 0), (" --require-complete", 1)] {
        let ran = project.run(&format!("{line}{flag}"));
        assert!(ran.status() == status && ran.stdout.contains("Not complete"), "{ran:#?}");
        assert_eq!(ran.stdout.contains("as --require-complete was given"), status == 1);
        assert_eq!(fs::read_to_string(project.path("junit.xml")).unwrap().contains("<failure"), status == 1);
    }
}

#[test]
fn a_sometimes_that_never_held_is_reported() {
    let never = campaign(&scenario("probe sometimes=false", "kill"));
    assert!(never.passed() && never.to_string().contains("never held: sometimes \"sometimes\""), "{never}");
    assert!(campaign(&scenario("probe sometimes=false sometimes=true", "kill")).never_held.is_empty());
}

#[test]
fn the_summary_opens_with_what_was_not_tested() {
    let project = Project::new();
    for (line, note) in [
        ("plain say=a", "wrote no file, so kills and power losses had nothing to spoil. Grant it a folder"),
        ("plain say=a --dir data", "Give it arguments or clients that make it write"),
        ("plain say=a", "never listened for signals"),
        ("plain echo=127.0.0.1:80 --allow-net loopback", "listened on port 80, and no client called it"),
        ("plain udp=127.0.0.1:53 --allow-net loopback", "which is not simulated"),
        ("plain echo=127.0.0.1:80", "Add --allow-net"),
        ("plain read=/etc/app", "Add --dir FOLDER::/etc"),
        ("plain nonsense", "ends with status 1, so that is what is expected of it. It said: nonsense failed"),
        ("plain say=a --faults freeze", "no fault was tried"),
    ] {
        let ran = project.run(&format!("fuzz --executions 1 {line}"));
        let mut notes = ran.stdout.lines().take_while(|line| line.starts_with("note: "));
        assert!(notes.any(|line| line.contains(note)), "{line}: {ran:#?}");
    }
    assert_eq!(campaign(&scenario("probe listen=TERM append=data/a", "kill")).gaps, []);
}

#[test]
fn a_guests_text_stays_text() {
    let (project, hostile) = (Project::new(), "\x1b[2J\x07<b>]]>\u{202e}");
    let script = format!(
        "probe write=data/{hostile} listen=TERM task={hostile} warn={hostile} remove=data/{hostile} wait panic={hostile}"
    );
    let (ran, json) = project.fuzz(&format!("{script} --faults signal --junit junit.xml"));
    let findings = json["findings"].as_array().unwrap();
    assert!(
        findings.len() > 1 && findings.iter().any(|finding| finding["path"] == format!("data/{hostile}")),
        "{json}"
    );

    let replay = |finding: &serde_json::Value| {
        project.run(&format!("replay {}", finding["file"].as_str().unwrap())).stdout
    };
    let xml = fs::read_to_string(project.path("junit.xml")).unwrap();
    assert!(!xml.contains("<b>"), "{xml}");
    for text in findings.iter().map(replay).chain([ran.stderr, project.run("test findings").stdout, xml]) {
        assert!(text.contains(r"\u{1b}[2J\u{7}") && !text.contains(['\x1b', '\x07', '\u{202e}']), "{text}");
    }
}

#[test]
fn bad_flags_and_paths_are_refused() {
    let project = Project::new();
    for (flags, words) in [
        ("--faults kil", "kill"),
        ("--depth 0", "use 1 to 8"),
        ("--depth 9", "use 1 to 8"),
        ("--jobs 0", "use 1 to 256"),
        ("--shard 3/2", "not a shard"),
        ("--shard 1/0", "not a shard"),
        ("--time 5", "--time"),
        ("--executions many", "--executions"),
        ("--allow torn", "torn-file"),
        ("--allow torn-file:", "lacks its path"),
        ("--delivery twice", "at-least-once"),
        ("--durable /elsewhere", "in no folder that a guest can write"),
        ("--lock /elsewhere", "in no folder that a guest can write"),
        ("--success-line ok", "add `durable`"),
        ("--verify-args x", "no verifier"),
        ("--verify missing.wasm", "missing.wasm"),
        ("--dir missing", "cannot grant the folder missing"),
        ("--junit save.wat", "is there already"),
        ("--junit missing/junit.xml --faults kill", "choose another with --junit"),
    ] {
        assert_refused(&mut project.command(&format!("fuzz save.wat --dir data {flags}")), &[words]);
    }
    assert_refused(&mut project.command("fuzz missing.wasm"), &["missing.wasm"]);
}

#[test]
fn the_manual_names_every_setting() {
    let schema: serde_json::Value = serde_json::from_str(&Project::new().run("schema").stdout).unwrap();
    let manual = include_str!("../../docs/reference/fuzz.md");
    for key in schema["$defs"]["Fuzz"]["properties"].as_object().unwrap().keys() {
        assert!(manual.contains(&format!("`{key}`")), "the manual lacks `{key}`");
    }
}
