//! Requests a second under `wrk`, here and in `wasmtime serve`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::peers::wasmtime_cli;
use crate::support::{Samples, at_least, guest, inform, not_measured, per_second, stdout_of, winddown};

const ROUNDS: usize = 3;
const SECONDS: u32 = 2;
const REUSE: [&str; 2] = ["--max-instance-reuse-count", "1000000000"];

pub fn measure() {
    if Command::new("wrk").arg("--version").output().is_err() {
        return not_measured("requests a second", "wrk is not on the PATH");
    }
    let (Some(mut fresh), Some(mut reusing)) = (wasmtime_cli("serve"), wasmtime_cli("serve")) else { return };
    // Wasmtime lacks the imports of the handler with hooks. The plain one answers with the same code.
    let mut servers = [
        ("an instance for each request", &mut winddown("serve", guest("plain-handler"))),
        ("the same in wasmtime serve", fresh.arg("-Scli").arg(guest("plain-handler"))),
        ("kept instances", &mut winddown("serve", guest("handler"))),
        ("the same in wasmtime serve", reusing.arg("-Scli").args(REUSE).arg(guest("plain-handler"))),
    ]
    .map(|(name, command)| (name, Server::start(command)));

    for clients in [100, 1000] {
        let samples =
            Samples::interleaved(ROUNDS, &mut servers, |(_, server)| server.time_per_request(clients));
        for ((name, server), samples) in servers.iter().zip(&samples) {
            let figures =
                format!("{}{}, {} errors", per_second(samples), server.peak_memory(), server.refused);
            inform(&format!("{clients} clients, {name}"), figures);
        }
        at_least("speed over wasmtime serve's, with fresh instances", samples[1].ratio_to(&samples[0]), 1.0);
        at_least("speed over wasmtime serve's, with kept ones", samples[3].ratio_to(&samples[2]), 1.0);
        at_least("speed with kept ones over its default", samples[1].ratio_to(&samples[2]), 2.0);
    }
}

struct Server {
    child: Child,
    url: String,
    /// Answers with an error status, so far.
    refused: f64,
}

impl Server {
    fn start(command: &mut Command) -> Self {
        let mut child = command.args(["--addr", "127.0.0.1:0"]).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap_or_default();
        let url =
            first[first.find("http://").unwrap_or_else(|| panic!("{command:?} said: {first}"))..].into();
        std::thread::spawn(|| lines.count());
        Self { child, url, refused: 0.0 }
    }

    /// Only good answers count.
    fn time_per_request(&mut self, clients: u32) -> Duration {
        let report = stdout_of(Command::new("wrk").args([
            "-t1",
            &format!("-c{clients}"),
            &format!("-d{SECONDS}s"),
            &self.url,
        ]));
        let number = |label: &str| {
            report.lines().find_map(|line| line.trim().strip_prefix(label)?.trim().parse::<f64>().ok())
        };
        let refused = number("Non-2xx or 3xx responses:").unwrap_or(0.0);
        self.refused += refused;
        let rate = number("Requests/sec:").expect("wrk gives a rate") - refused / f64::from(SECONDS);
        Duration::from_secs_f64(rate.max(1.0).recip())
    }

    fn peak_memory(&self) -> String {
        cfg_select! {
            target_os = "linux" => format!(", {} MiB at most", crate::real::process::kibibytes(self.child.id(), "VmHWM") / 1024),
            _ => String::new(),
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
