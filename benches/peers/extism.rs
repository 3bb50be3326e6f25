//! Extism, as the program in `extism/` calls it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::support::{build_folder, not_measured};

/// The program, which ends with its standard input.
pub struct Extism(Child);

impl Extism {
    pub fn start() -> Option<Self> {
        if std::env::var_os("EXTISM_LIB").is_none() {
            not_measured("Extism", "EXTISM_LIB is not set");
            return None;
        }
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--release", "--quiet", "--target-dir"]).arg(build_folder().join("extism"));
        cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/extism"));
        Some(Self(cargo.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap()))
    }

    /// The time of so many echoes of so many bytes.
    pub fn time(&mut self, bytes: usize, calls: u32) -> Duration {
        writeln!(self.0.stdin.as_mut().unwrap(), "{bytes} {calls}").unwrap();
        let answer = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next();
        Duration::from_nanos(answer.expect("Extism has failed").unwrap().parse().unwrap())
    }
}

impl Drop for Extism {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
