//! `winddown test`.

use std::fs;

use tempfile::TempDir;

use crate::support::{assert_passes, guest, play, test, winddown, written};

/// Prints two lines, writes a file, loses a task, fails a check, and exits 3 after a drain of 50 ms.
const BUSY: &str = "
    send = ['TERM@ready']
    [[guest]]
    path = PROBE
    dir = ['.::/data']
    args = [
        'listen=TERM', 'say=one', 'warn=careful', 'write=/data/out', 'task=job', 'always=false', 'ready',
        'wait', 'sleep=50', 'exit=3',
    ]";

/// [`BUSY`] with the keys of its `[guest.expect]` and `[expect]`.
fn busy(of_guest: &str, of_run: &str) -> String {
    let default =
        |key: &str, value| if of_run.contains(key) { String::new() } else { format!("{key} = {value}") };
    let (status, checks) = (default("status", "3"), default("failed-checks", "['always']"));
    format!("{BUSY}\n[guest.expect]\n{of_guest}\n[expect]\n{status}\n{checks}\n{of_run}")
}

/// What `test` says under the line that names the failing file.
#[track_caller]
fn failure(text: &str) -> String {
    let ran = test(&written(text), "plan");
    assert_eq!(ran.status(), 1, "{ran:#?}");
    ran.stdout.lines().filter_map(|line| line.strip_prefix("      ")).collect::<Vec<_>>().join("\n")
}

/// Adds a scenario whose guest takes these steps.
fn add(top: &TempDir, path: &str, steps: &str) {
    let (path, args) = (top.path().join(path), Vec::from_iter(steps.split(' ')));
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("[[guest]]\npath = '{}'\nargs = {args:?}", guest("steps.wat").display()))
        .unwrap();
}

#[test]
fn the_examples_meet_their_expectations() {
    let output = winddown()
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["test", "examples/locks", "examples/scenarios"])
        .output()
        .unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && said.contains("age-slow-twin.toml"), "{said}");
}

#[test]
fn a_signal_that_was_never_sent_is_noted() {
    let top = written("guest = [{ path = PLAIN, send = ['KILL@1h'] }]");
    let (ran, note) = (test(&top, "plan"), "KILL@1h was never sent");
    assert!(ran.status() == 0 && ran.stdout.contains(note), "{ran:#?}");
    play(&top, "--sim").expect(0, "").says(note);
}

#[test]
fn a_wrong_status_comes_with_what_the_guest_was_denied_and_said() {
    let said = failure("guest = [{ path = PLAIN, args = ['accept=127.0.0.1:80'] }]");
    assert!(said.contains("--allow-net") && said.contains("stderr: accept=127.0.0.1:80 failed"), "{said}");
}

#[test]
fn expectations_that_are_met_pass() {
    let of_guest = r#"
        status = 3
        cause = "exit"
        lives = 1
        stdout = "one\nSome(Signal::Terminate)\n"
        stderr = "careful\n"
        stdout-contains = ["ne\nSo"]
        stderr-contains = ["care"]
        files = { "/data/out" = "written", "data/run.toml" = true, "/data/none" = false }
        lost-tasks = 1
        min-drain = "50ms"
        max-drain = "10s""#;
    let of_run = "
        order = ['probe: one', 'probe: careful', 'ready', 'signal TERM', 'probe ended exit 3']
        answered-requests = 0
        lost-requests = 0";
    assert_passes(&busy(of_guest, of_run));
}

#[test]
fn each_expectation_of_a_guest_can_fail() {
    let cases = [
        ("status = 0", "probe's status: expected 0, but got 3 (exit): it exited"),
        ("cause = 'trap'", "probe's cause: expected trap, but got 3 (exit): it exited"),
        ("lives = 2", "probe's lives: expected 2, but got 1"),
        ("lost-tasks = 0", "probe's lost tasks: expected 0, but got 1"),
        ("min-drain = '1s'", "probe's drain: expected at least 1s, but got 50"),
        ("max-drain = '1ms'", "probe's drain: expected at most 1ms, but got 50"),
        (
            "stdout = \"one\\ntwo\\n\"",
            "probe's stdout differs (- expected, + actual):\n    one\n  - two\n  + Some(",
        ),
        ("stderr = 'careful'", "  - careful (no newline)\n  + careful"),
        ("stdout-contains = ['two']", "probe's stdout: expected to contain \"two\", but got only\n    one\n"),
        ("stderr-contains = ['one']", "probe's stderr: expected to contain \"one\""),
        ("files = { '/data/out' = 'other' }", "probe's /data/out differs"),
        ("files = { '/data/out' = false }", "probe's /data/out: expected nothing, but got something"),
        ("files = { '/data/none' = true }", "probe's /data/none: expected something, but got nothing"),
        ("files = { '/data/none' = '' }", "probe's /data/none: expected a file, but got nothing"),
        ("files = { '/data//out' = false }", "expected nothing, but got something"),
        ("files = { '/data/../data/out' = false }", "expected a path without `..`"),
        ("files = { '/typo/out' = false }", "expected a path in one of its folders"),
    ];
    for (of_guest, expected) in cases {
        let said = failure(&busy(of_guest, ""));
        assert!(said.contains(expected) && said.matches("probe's").count() == 1, "{of_guest}:\n{said}");
    }
}

#[test]
fn each_expectation_of_the_run_can_fail() {
    let cases = [
        ("status = 4", "the run's status: expected 4, but got 3"),
        ("answered-requests = 1", "the run's answered requests: expected 1, but got 0"),
        ("lost-requests = 1", "the run's lost requests: expected 1, but got 0"),
        ("failed-checks = []", "the run's failed checks: expected [], but got [\"always\"]"),
        (
            "order = ['signal INT']",
            "step 1 of the order: expected `signal INT`, but got only\n    probe started 1",
        ),
        ("order = ['ended', 'probe: one']", "expected `probe: one`, after `ended`, but got nothing more"),
    ];
    for (of_run, expected) in cases {
        let said = failure(&busy("", of_run));
        assert!(said.contains(expected), "{of_run}:\n{said}");
    }
}

#[test]
fn a_guest_of_which_no_ending_is_expected_must_succeed() {
    let said = failure(
        "guest = [
            { name = 'a', path = PROBE, args = ['exit=3'], expect.status = 3 },
            { name = 'b', path = PROBE, args = ['exit=4'] },
        ]",
    );
    assert_eq!(said, "b's status: expected 0, but got 4 (exit): it exited");
}

#[test]
fn a_difference_far_along_a_line_is_shown() {
    let long = "é".repeat(1000);
    let said =
        failure(&format!("guest = [{{ path = PROBE, args = ['say={long}b'], expect.stdout = '{long}a' }}]"));
    assert!(
        said.contains("first after 2000 bytes") && said.contains("éa\n") && said.ends_with("éb\\n"),
        "{said}"
    );
}

#[test]
fn folders_are_searched_and_results_come_in_their_order() {
    let top = tempfile::tempdir().unwrap();
    let paths = ["all/a.toml", "all/b/inner.toml", "all/c.toml"];
    for (path, steps) in paths.into_iter().zip(["sleep=300", "exit=1", "say=hi"]) {
        add(&top, path, steps);
    }
    add(&top, "all/.hidden/x.toml", "exit=1");
    fs::write(top.path().join("all/Cargo.toml"), "[package]\nname = 'guest'").unwrap();

    let ran = test(&top, "all --real --jobs 3");
    let results: Vec<_> = ran.stdout.lines().filter(|line| line.ends_with(".toml")).collect();
    assert_eq!(results, ["pass  all/a.toml", "FAIL  all/b/inner.toml", "pass  all/c.toml"]);
    assert!(ran.status() == 1 && ran.stdout.contains("\n2 passed, 1 failed"), "{ran:#?}");
}

#[test]
fn what_cannot_be_tested_is_winddowns_failure() {
    let cases = [
        ("[[guest]]\npath = PROBE\nexpect.stauts = 0", "did you mean `status`?"),
        ("[[guests]]\npath = 'a.wasm'", "did you mean `guest`?"),
        ("expect.order = ['probe raedy']\n[[guest]]\npath = PROBE", "did you mean `ready`?"),
        ("expect.order = ['porbe: hi']\n[[guest]]\npath = PROBE", "did you mean `probe`?"),
        ("[[guest]]\npath = 'missing.wasm'", "ERROR plan/run.toml"),
        ("[package]", "there is no .toml scenario"),
    ];
    for (text, words) in cases {
        let ran = test(&written(text), "plan");
        assert!(ran.status() == 125 && format!("{}{}", ran.stdout, ran.stderr).contains(words), "{ran:#?}");
    }
}

#[test]
fn a_real_test_leaves_its_folders_untouched() {
    let top = written(
        "[[guest]]
        path = PROBE
        dir = ['.::/']
        args = ['write=/new', 'remove=/run.toml']
        expect.files = { new = 'written', 'run.toml' = false }",
    );
    assert_eq!(test(&top, "plan --real").status(), 0);
    let left: Vec<_> =
        top.path().join("plan").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["run.toml"]);
}

#[test]
fn a_real_test_that_outlasts_its_timeout_fails() {
    let ran = test(
        &written("guest = [{ path = PROBE, args = ['spin'], expect.status = 137 }]"),
        "plan --real --timeout 50ms",
    );
    assert!(ran.status() == 1 && ran.stdout.contains("expected an end within 50ms"), "{ran:#?}");
}

#[test]
fn hostile_text_stays_text_on_the_terminal_and_in_junit() {
    let top = written(
        r#"[[guest]]
        path = PROBE
        name = "<b>\u001b[2J"
        args = ["say=]]></failure><x> & \u001b]0;title\u0007 \r \u0001 \uffff \u202e"]
        expect = { stdout = "", stdout-contains = ["\u001b"], stderr-contains = ["\ufffe"] }"#,
    );
    add(&top, "plan/<fine>&.toml", "say=hi");
    fs::write(top.path().join("plan/broken.toml"), "[[guest]]\npath = 'missing.wasm'").unwrap();

    let ran = test(&top, "plan --junit results.xml");
    let xml = fs::read_to_string(top.path().join("results.xml")).unwrap();
    let is_hostile =
        |letter: char| letter.is_control() && letter != '\n' || "\u{fffe}\u{ffff}\u{202e}".contains(letter);
    assert!(!ran.stdout.contains(is_hostile) && !xml.contains(is_hostile), "{}\n{xml}", ran.stdout);
    assert!(
        xml.contains(r#"tests="3" failures="1" errors="1""#) && xml.contains("&lt;fine&gt;&amp;.toml"),
        "{xml}"
    );
    assert!(xml.matches("</failure>").count() == 1 && !xml.contains("<x>") && !xml.contains("<b>"), "{xml}");
}
