//! Start-up and work, side by side with hosts that track nothing.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::peers::{untracked, wasmtime_cli};
use crate::support::{
    Samples, at_least, at_most, drain, foreign_guest, guest, inform, memory_folder, stdout_of, time, winddown,
};

/// From spawning the process to its exit, with the guest in each host's compile cache.
pub fn start() {
    let folder = memory_folder();
    let module = folder.path().join("module.wasm");
    fs::write(&module, wat::parse_file(guest("steps.wat")).expect("it parses")).expect("it is written");
    fs::write(folder.path().join("in"), "text").expect("it is written");

    let start = |what: &str, rounds, guest: Option<&Path>, args| {
        let speed = guest.and_then(|guest| race(what, rounds, &[], guest, args, folder.path()));
        speed.inspect(|speed| at_least("speed over the CLI's", *speed, 1.0));
    };
    start("a small component", 300, Some(&guest("plain")), "");
    start("a small module", 300, Some(&module), "");
    start("a Go module", 30, foreign_guest("go").as_deref(), "/in /out");
    start("a Python component", 30, foreign_guest("python").as_deref(), "/in /out");
}

/// Whole processes, with standard output going through a pipe.
pub fn work() {
    let folder = memory_folder();
    let work = |what: &str, guest: Option<&Path>, args| {
        let speed = guest.and_then(|guest| race(what, 9, &["-Wtimeout=3600s"], guest, args, folder.path()));
        speed.inspect(|speed| at_least("speed over the CLI's with its timeout", *speed, 0.95));
    };
    let plain = guest("plain");
    work("computing", Some(&plain), "compute=500000000");
    work("1 GiB of output", Some(&plain), "output=1024");
    work("200,000 lines of output", Some(&plain), "lines=200000");
    work("writing and reading a 256 MiB file", Some(&plain), "large-file=256");
    work("10,000 saves and loads of a 4 KiB file", Some(&plain), "saves=10000");
    work("1,000 SQLite transactions", foreign_guest("bank").as_deref(), "/db 1000 no-lock DELETE FULL");
    fs::write(folder.path().join("in"), "text ".repeat(4 << 20)).expect("it is written");
    work("Go on 20 MiB of text", foreign_guest("go").as_deref(), "/in /out");
    work("Python on 20 MiB of text", foreign_guest("python").as_deref(), "/in /out");
}

/// Our speed over that of the Wasmtime CLI with `flags`.
fn race(what: &str, rounds: usize, flags: &[&str], guest: &Path, args: &str, root: &Path) -> Option<f64> {
    let (grant, args) = (format!("--dir={}::/", root.display()), args.split_whitespace());
    let (mut ours, mut cli) = (winddown("run", guest), wasmtime_cli("run")?);
    ours.arg(&grant).args(args.clone());
    let is_component = wasmparser::Parser::is_component(&fs::read(guest).expect("the guest is there"));
    cli.args(flags).args(is_component.then_some("-Shttp")).arg(&grant).arg(guest).args(args);
    let times = Samples::interleaved(rounds, &mut [ours, cli], |command| time(1, || drain(command)));
    inform(what, format!("{:.2?}, and {:.2?} in the CLI", times[0].median(), times[1].median()));
    Some(times[1].ratio_to(&times[0]))
}

/// The guest times the step itself, which leaves start-up out.
pub fn tracking() {
    let (folder, guest) = (tempfile::tempdir().expect("a temporary folder"), guest("plain"));
    for (work, step) in [
        ("1,000 saves and loads of a 4 KiB file", "saves=1000"),
        ("200 connections with one request each", "connections=200"),
        ("2,000 requests on one connection", "requests=2000"),
    ] {
        let mut hosts = [winddown("run", &guest), untracked::command(&guest, folder.path())];
        hosts[0].args([&format!("--dir={}::/", folder.path().display()), "--allow-net=loopback"]);
        hosts.iter_mut().for_each(|host| _ = host.args(["clock", step, "clock"]));
        let times = Samples::interleaved(61, &mut hosts, between_clocks);
        inform(work, format!("{:.1?}, and {:.1?} untracked", times[0].median(), times[1].median()));
        at_most("time over the untracked", times[0].ratio_to(&times[1]), 1.05);
    }
}

fn between_clocks(host: &mut Command) -> Duration {
    let clocks: Vec<u64> =
        stdout_of(host).lines().map(|line| line.parse().expect("a clock reading")).collect();
    Duration::from_nanos(clocks[1] - clocks[0])
}
