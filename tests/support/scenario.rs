//! Scenario files that a test writes.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use super::{Ran, guest, record, winddown};

/// A folder that holds `plan/run.toml`. In its text, `PLAIN`, `PROBE` and `LOCKER` are the paths of those guests.
pub fn written(text: &str) -> TempDir {
    let top = tempfile::tempdir().unwrap();
    fs::create_dir(top.path().join("plan")).unwrap();
    let fill = |text: String, name: &str| {
        text.replace(&name.to_uppercase(), &format!("'{}'", guest(name).display()))
    };
    fs::write(
        top.path().join("plan/run.toml"),
        ["plain", "probe", "locker"].into_iter().fold(text.into(), fill),
    )
    .unwrap();
    top
}

/// `winddown run` on a [`written`] scenario, whose locks are its own.
pub fn playing(top: &TempDir, flags: &str) -> Command {
    let mut command = winddown();
    command
        .current_dir(top)
        .args(["run", "plan/run.toml", "--lock-dir", "locks"])
        .args(flags.split_whitespace());
    command
}

pub fn play(top: &TempDir, flags: &str) -> Ran {
    record(&mut playing(top, flags))
}

/// `winddown test` in a folder, with the rest of a command line.
pub fn test(top: &TempDir, line: &str) -> Ran {
    let output = winddown().current_dir(top).arg("test").args(line.split_whitespace()).output();
    Ran::unrecorded(output.unwrap())
}

/// Checks that a scenario meets its own expectations in both worlds.
#[track_caller]
pub fn assert_passes(text: &str) {
    for line in ["plan", "plan --real"] {
        let ran = test(&written(text), line);
        assert!(ran.status() == 0, "test {line}:\n{}{}", ran.stdout, ran.stderr);
    }
}
