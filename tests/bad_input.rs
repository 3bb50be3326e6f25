//! Each mistake gets one message, a next step, and status 125.

use std::fs;

use crate::support::{assert_refused, command, command_for, file, guest, winddown};

#[track_caller]
fn assert_guest_refused(contents: impl AsRef<[u8]>, words: &[&str]) {
    let file = file(contents);
    assert_refused(&mut command_for(&file, ""), &[words, &[file.to_str().unwrap()]].concat());
}

#[test]
fn a_missing_file_or_a_folder() {
    assert_refused(&mut command("absent"), &["absent.wasm does not exist", "check the path"]);
    assert_refused(
        &mut command_for(&std::env::temp_dir(), ""),
        &["cannot be read", "give the path of a .wasm"],
    );
}

#[test]
fn an_empty_file() {
    for contents in ["", " \n"] {
        assert_guest_refused(contents, &["is empty", "build the guest again"]);
    }
}

#[test]
fn a_truncated_file() {
    for whole in [fs::read(guest("plain")).unwrap(), fs::read(guest("allocating-module")).unwrap()] {
        for length in [2, 6, 9, 100, 20_000, whole.len() / 2, whole.len() - 1] {
            assert_guest_refused(
                &whole[..length],
                &[&format!("truncated after {length} bytes"), "build it again"],
            );
        }
    }
}

#[test]
fn a_file_that_is_not_wasm() {
    for contents in [&b"\x7fELF\x02\x01\xff"[..], b"#!/bin/sh\n", b"<html>"] {
        assert_guest_refused(contents, &["is not WebAssembly", "give a .wasm or .wat file"]);
    }
}

#[test]
fn text_with_a_mistake() {
    assert_guest_refused("(module\n  (func (i32.bogus)))", &["not valid WebAssembly text", ":2:10"]);
}

#[test]
fn a_module_that_does_not_validate() {
    assert_guest_refused(
        r#"(module (func (export "_start") i32.add))"#,
        &["type mismatch", "build it again"],
    );
}

#[test]
fn an_unknown_import() {
    for from in ["env", "wasi_snapshot_preview1"] {
        let module = format!(r#"(module (import "{from}" "magic" (func)) (func (export "_start")))"#);
        assert_guest_refused(module, &[&format!("imports `{from}::magic`"), "build it against only WASI"]);
    }
    let component = fs::read_to_string(guest("start-component.wat")).unwrap().replace("winddown:", "acme:");
    assert_guest_refused(component, &["acme:lifecycle/signals", "build it against only WASI"]);
}

#[test]
fn an_import_of_the_wrong_type() {
    let module = r#"(module (import "wasi_snapshot_preview1" "fd_write" (func)) (func (export "_start")))"#;
    assert_guest_refused(module, &["fd_write", "build it against only WASI"]);
}

#[test]
fn a_guest_that_is_no_command() {
    assert_guest_refused("(component)", &["is not a command", "wasi:cli/run", "with a `main`"]);
    for module in ["(module)", r#"(module (func (export "_start") (param i32)))"#] {
        assert_guest_refused(module, &["is not a command", "_start", "with a `main`"]);
    }
}

#[test]
fn a_wasi_0_3_guest() {
    let component = r#"(component (import "wasi:cli/stdout@0.3.0" (instance)))"#;
    assert_guest_refused(component, &["WASI 0.3", "build it for wasm32-wasip2"]);
}

#[test]
fn a_bad_flag_value() {
    for (flags, advice) in [
        ("--grace 5", "did you mean `5s`"),
        ("--grace soon", "or `none`"),
        ("--grace 999999years", "the most is 100 years"),
        ("--grace 2s --max-grace 1s", "raise it"),
        ("--send TERM", "write `TERM@200ms`"),
        ("--send TREM@1s", "did you mean `TERM`"),
        ("--send TERM@redy", "did you mean `ready`"),
        ("--send TERM@fuel:lots", "such as 5000"),
        ("--send POWER@1s", "add --sim"),
        ("--send KILL@call:3", "add --sim"),
        ("--drain-fuel lots", "such as 5000"),
        ("--max-handles 5_000_000_000", "use a smaller number"),
        ("--max-memory big", "such as `64MiB`"),
        ("--restart alway", "did you mean `always`"),
        ("--allow-net lopback", "did you mean `loopback`"),
        ("--env =1", "write NAME=VALUE"),
        ("--dir data:", "has one colon"),
        ("--dir ::/data", "write HOST::GUEST"),
        ("--dir absent::/data", "correct --dir"),
        ("--dir .::/data --read-only-dir .::/data", "give each its own path"),
        ("--stdin absent", "correct --stdin"),
        ("--record absent/run.jsonl", "choose another with --record"),
        ("--graze 1s", "'--grace'"),
    ] {
        assert_refused(&mut command(&format!("steps.wat {flags}")), &[advice]);
    }
}

#[test]
fn bad_usage_is_125_and_help_is_0() {
    assert_refused(winddown().arg("run"), &["<GUEST>", "--help"]);
    assert_refused(winddown().arg("runn"), &["'run'"]);
    assert_eq!(winddown().output().unwrap().status.code(), Some(125));
    let help = winddown().args(["run", "--help"]).output().unwrap();
    assert!(help.status.success() && String::from_utf8_lossy(&help.stdout).contains("--grace"));
}

#[test]
fn a_hostile_name_in_an_error_stays_text() {
    assert_guest_refused(r#"(module (import "\1b[2Jenv" "a\0db" (func)))"#, &[r"\u{1b}[2Jenv::a\rb"]);
}
