//! Start-up and I/O, side by side with hosts that track nothing.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use crate::stock;
use crate::support::{Samples, guest, inform, judge, not_measured, stdout_of, winddown_run};

const STARTS: usize = 300;
const WORK_ROUNDS: usize = 61;
const NO_CLI: &str = "there is no Wasmtime 48 CLI; put it on the PATH or name it in WASMTIME";

/// `wasmtime run`, and its version.
fn wasmtime_cli() -> Option<(Command, String)> {
    let program = env::var_os("WASMTIME").unwrap_or("wasmtime".into());
    let version = String::from_utf8(Command::new(&program).arg("--version").output().ok()?.stdout).ok()?;
    let version = version.split_whitespace().nth(1).filter(|version| version.starts_with("48."))?;
    let mut command = Command::new(program);
    command.args(["run", "-Ccache=y"]).stdin(Stdio::null());
    Some((command, format!("Wasmtime {version}")))
}

/// From spawning the process to its exit, with the guest in each host's compile cache.
pub fn start() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let module = folder.path().join("module.wasm");
    fs::write(&module, wat::parse_file(guest("steps.wat")).expect("it parses")).expect("it is written");

    for (kind, guest, imports) in [("component", guest("plain"), "-Shttp"), ("module", module, "-Scli")] {
        let what = format!("start of a cached {kind}");
        let Some((mut cli, name)) = wasmtime_cli() else { return not_measured("start-up", NO_CLI) };
        cli.arg(imports).arg(&guest);
        let times = Samples::interleaved(STARTS, &mut [winddown_run(&guest), cli], |command| {
            let began = Instant::now();
            stdout_of(command);
            began.elapsed()
        });
        let (ours, theirs, ratio) = (times[0].median(), times[1].median(), times[0].ratio_to(&times[1]));
        judge(
            &what,
            format!("{ours:.2?} against {theirs:.2?} for {name}, {ratio:.2}x"),
            "no slower",
            ratio <= 1.0,
        );
    }
}

pub fn tracking() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    compare("1,000 saves and loads of a 4 KiB file", "saves=1000", folder.path());
    compare("200 connections with one request each", "connections=200", folder.path());
    compare("2,000 requests on one connection", "requests=2000", folder.path());
}

/// The guest times the step itself, which leaves start-up out.
fn compare(work: &str, step: &str, folder: &Path) {
    let (guest, grant) = (guest("plain"), format!("--dir={}::/", folder.display()));
    let mut ours = winddown_run(&guest);
    ours.args([&grant, "--allow-net=loopback"]);
    let mut hosts = vec![ours, stock::command(&guest, folder)];
    let cli = wasmtime_cli().map(|(mut cli, name)| {
        cli.args([&grant, "-Shttp,tcp,inherit-network", "-Wtimeout=3600s"]).arg(&guest);
        hosts.push(cli);
        name
    });
    for host in &mut hosts {
        host.args(["clock", step, "clock"]);
    }

    let times = Samples::interleaved(WORK_ROUNDS, &mut hosts, |host| {
        let clocks: Vec<u64> =
            stdout_of(host).lines().map(|line| line.parse().expect("a clock reading")).collect();
        Duration::from_nanos(clocks[1] - clocks[0])
    });
    let cost = (times[0].ratio_to(&times[1]) - 1.0) * 100.0;
    let figure =
        format!("{:.1?} against {:.1?} untracked, {cost:+.1}%", times[0].median(), times[1].median());
    judge(&format!("tracking, {work}"), figure, "under 5%", cost < 5.0);
    match cli {
        Some(name) => inform(
            &format!("the same under {name} with a timeout"),
            format!("{:.1?}; winddown takes {:.2}x that", times[2].median(), times[0].ratio_to(&times[2])),
        ),
        None => not_measured("the same under the Wasmtime CLI", NO_CLI),
    }
}
