//! Plugins in runs: `--invoke`, scenarios and `fuzz`.

use std::process::Command;

use crate::support::{WORLDS, assert_refused, command, command_for, file, guest, record, winddown};

fn invoking(mut command: Command, calls: &[&str]) -> Command {
    command.args(calls.iter().flat_map(|call| ["--invoke", call]));
    command
}

fn plugin(flags: &str, calls: &[&str]) -> Command {
    invoking(command(&format!("plugin {flags}")), calls)
}

#[test]
fn calls_share_an_instance_and_print_their_results_as_wave() {
    let sample =
        r#"{pair: (-1, 'é'), shade: dark, marks: {bold}, shapes: [dot, circle(1.5)], answer: ok(some(7))}"#;
    for world in WORLDS {
        let calls = ["count()", "count", "echo([1, 2])", &format!("mirror({sample})"), r#"obey("a\"b")"#];
        let ran = record(&mut plugin(&format!("{world} --env ON_START=started"), &calls));
        ran.expect(0, &format!("started\n1\n2\n[1, 2]\n{sample}\na\"b\n()\nshutdown as retired\n"));
        assert_eq!(ran.stderr, "");
    }
}

#[test]
fn a_module_takes_numbers_in_brackets_or_as_arguments() {
    let module = file(
        r#"(module (func (export "swap_them") (param i32 f64) (result f64 i32) (local.get 1) (local.get 0)))"#,
    );
    for world in WORLDS {
        record(&mut invoking(command_for(&module, world), &["swap_them(-3, 0.5)"])).expect(0, "0.5\n-3\n");
        record(&mut command_for(&module, &format!("{world} --invoke swap_them 4 2.5"))).expect(0, "2.5\n4\n");
    }
}

#[test]
fn a_stop_finishes_the_call_skips_the_rest_and_runs_the_hook() {
    let calls = [r#"obey("await-drain")"#, "count()"];
    record(&mut plugin("--sim --send TERM@1s", &calls))
        .expect(0, "await-drain\n()\nshutdown on Signal::Terminate\n");
    // In real time, the stop may also come before the first call.
    let ran = record(&mut plugin("--send INT@ready", &calls));
    let rest = ran.stdout.trim_start_matches("await-drain\n()\n");
    assert_eq!((ran.status(), rest), (0, "shutdown on Signal::Interrupt\n"));
}

#[test]
fn a_call_or_hook_that_outlasts_the_drain_is_killed() {
    let ran = record(&mut plugin("--sim --send TERM@1s", &[r#"obey("sleep")"#]));
    assert_eq!(ran.expect(137, "sleep\n").ending().lost, [r#"obey("sleep")"#]);
    for world in WORLDS {
        let ran = record(&mut plugin(&format!("{world} --grace 20ms --env ON_SHUTDOWN=sleep"), &["count()"]));
        assert_eq!(ran.says("killed at its deadline").status(), 137);
    }
}

#[test]
fn a_hook_that_fails_is_a_failure() {
    for world in WORLDS {
        let ran = record(&mut plugin(&format!("{world} --env ON_START=refuse"), &["count()"]));
        ran.expect(1, "refuse\n").says("told to refuse");
    }
}

#[test]
fn a_call_that_does_not_fit_is_refused_before_anything_runs() {
    assert_refused(&mut plugin("", &["cuont()"]), &["no such function", "`count`"]);
    assert_refused(&mut plugin("", &["echo(true)"]), &["echo(true)", "it takes (list<u8>)"]);
    assert_refused(&mut plugin("", &["echo([1"]), &["is not a call"]);
    assert_refused(&mut plugin("", &[]), &["is not a command", "--invoke"]);
    assert_refused(&mut invoking(command("handler"), &["handle()"]), &["no text form"]);
}

#[test]
fn what_cannot_be_loaded_yet_is_named() {
    for command in [&["run", "--sim"][..], &["fuzz"], &["run"]] {
        assert_refused(
            winddown().args(command).arg(guest("handler")),
            &["cannot be simulated", "winddown serve"],
        );
    }
    let extism = file(r#"(module (import "extism:host/env" "input_length" (func (result i64))))"#);
    assert_refused(&mut command_for(&extism, "--invoke greet"), &["is an Extism plugin", "WIT"]);
    assert_refused(winddown().arg("serve").arg(&extism).args(["--addr", "127.0.0.1:0"]), &["Extism"]);
}

#[test]
fn fuzzing_finds_the_file_that_a_shutdown_hook_forgets() {
    for (env, finding) in [(r#"["ON_SHUTDOWN=remove=/data/lock"]"#, None), ("[]", Some("leftover"))] {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("data")).unwrap();
        let scenario = format!(
            r#"[[guest]]
            path = {:?}
            dir = ["data::/data"]
            env = {env}
            invoke = ['obey("write=/data/lock")', 'count()', 'obey("remove=/data/lock")']"#,
            guest("plugin"),
        );
        std::fs::write(folder.path().join("plugin.toml"), scenario).unwrap();
        let line = "fuzz plugin.toml --faults signal --depth 1 --executions 1000 --json";
        let output = winddown().current_dir(&folder).args(line.split(' ')).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).expect("a report");
        assert_eq!(report["findings"][0]["kind"].as_str(), finding, "{output:?}");
        assert_eq!(report["complete"], true);
    }
}

#[test]
fn a_fault_that_skips_calls_fails_the_run() {
    for world in WORLDS {
        let ran = record(&mut plugin(world, &[r#"obey("stopping=broken")"#, "count()"]));
        assert_eq!(ran.says("after a fault: broken").status(), 1);
    }
}
