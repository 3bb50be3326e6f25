//! Requests a second under `wrk`, here and in `wasmtime serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::{Samples, cache, guest, inform, judge, not_measured, stdout_of};

const ROUNDS: usize = 5;
const ADDRESS: [&str; 2] = ["--addr", "127.0.0.1:0"];
const REUSE: [&str; 2] = ["--max-instance-reuse-count", "1000000000"];

pub fn measure() {
    let wasmtime = std::env::var_os("WASMTIME").unwrap_or("wasmtime".into());
    if [&*wasmtime, "wrk".as_ref()].iter().any(|tool| Command::new(tool).arg("--version").output().is_err()) {
        return not_measured("requests a second", "it needs wrk and the Wasmtime CLI");
    }
    let ours = |name| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_winddown"));
        Server::start(command.arg("serve").args(ADDRESS).arg(guest(name)).env("WINDDOWN_CACHE_DIR", cache()))
    };
    // Wasmtime lacks the imports of the handler with hooks. The plain one answers with the same code.
    let theirs = |flags: &[&str]| {
        let mut command = Command::new(&wasmtime);
        Server::start(command.args(["serve", "-Scli"]).args(ADDRESS).args(flags).arg(guest("plain-handler")))
    };
    let mut servers = [ours("handler"), ours("plain-handler"), theirs(&[]), theirs(&REUSE)];
    let samples = Samples::interleaved(ROUNDS, &mut servers, |server| server.time_per_request());

    let names =
        ["serve, with hooks", "serve, without hooks", "wasmtime serve", "wasmtime serve, reusing instances"];
    for (name, samples) in names.iter().zip(&samples) {
        inform(name, format!("{:.0} requests a second", samples.median().as_secs_f64().recip()));
    }
    for (own, peer, least) in [(0, 2, 2.0), (1, 2, 1.0), (0, 3, 1.0)] {
        let ratio = samples[peer].ratio_to(&samples[own]);
        let what = format!("{}, to {}", names[own], names[peer]);
        judge(&what, format!("{ratio:.2}"), &format!("at least {least}"), ratio >= least);
    }
}

struct Server {
    child: Child,
    url: String,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let url =
            first[first.find("http://").unwrap_or_else(|| panic!("{command:?} said: {first}"))..].into();
        std::thread::spawn(|| lines.count());
        Self { child, url }
    }

    fn time_per_request(&self) -> Duration {
        let report = stdout_of(Command::new("wrk").args(["-t1", "-c32", "-d2s", &self.url]));
        assert!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "{report}");
        let rate = report.lines().find_map(|line| line.strip_prefix("Requests/sec:")).unwrap();
        Duration::from_secs_f64(rate.trim().parse::<f64>().unwrap().recip())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
