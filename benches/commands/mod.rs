//! Each command's time and peak memory on a large input, and on a tenth of it.

mod cases;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{Samples, drain, inform, judge, memory_folder, not_measured, time};

const ROUNDS: usize = 3;
const MOST_GROWTH: f64 = 12.0;

pub fn measure() {
    if Command::new("time").arg("--version").output().is_err() {
        return not_measured("the commands", "GNU time is not on the PATH");
    }
    cases::all();
}

/// `prepare` fills an empty folder with an input of some size, and returns the command to run there.
fn grow(what: &str, size: usize, prepare: impl Fn(&Path, usize) -> Command) {
    let mut cases = [size / 10, size].map(|size| Case::new(|folder| prepare(folder, size)));
    let times = Samples::interleaved(ROUNDS, &mut cases, |case| time(1, || case.run()));
    let (time, memory) = (times[1].ratio_to(&times[0]), cases[1].peak / cases[0].peak);
    let [small, large] = [0, 1].map(|index| cases[index].describe(&times[index]));
    judge(
        what,
        format!("{large}; a tenth takes {small}; so {time:.1} and {memory:.1} times"),
        &format!("at most {MOST_GROWTH}"),
        time.max(memory) <= MOST_GROWTH,
    );
}

/// The same for a command whose input has only one size.
fn once(what: &str, prepare: impl FnOnce(&Path) -> Command) {
    let mut cases = [Case::new(prepare)];
    let times = Samples::interleaved(ROUNDS, &mut cases, |case| time(1, || case.run()));
    inform(what, cases[0].describe(&times[0]));
}

struct Case {
    folder: tempfile::TempDir,
    command: Command,
    /// The mebibytes of its latest run. The first also compiles the guest.
    peak: f64,
}

impl Case {
    fn new(prepare: impl FnOnce(&Path) -> Command) -> Self {
        let folder = memory_folder();
        let inner = prepare(folder.path());
        let mut command = Command::new("time");
        command.args(["--format=%M", "--output=peak"]).arg(inner.get_program()).args(inner.get_args());
        command.envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.current_dir(&folder).stdin(Stdio::null()).stderr(Stdio::null());
        Self { folder, command, peak: 0.0 }
    }

    fn run(&mut self) {
        drain(&mut self.command);
        let kibibytes = fs::read_to_string(self.folder.path().join("peak")).expect("time writes its file");
        self.peak = kibibytes.trim().parse::<f64>().expect("it is a number") / 1024.0;
    }

    fn describe(&self, times: &Samples) -> String {
        format!("{:.2?} and {:.0} MiB", times.median(), self.peak)
    }
}
