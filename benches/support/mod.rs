//! What the benchmarks share: finding guests, taking samples, and printing figures against targets.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

/// A prebuilt guest, or with `.wat` a hand-written one.
pub fn guest(name: &str) -> PathBuf {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("guests");
    match name.ends_with(".wat") {
        true => guests.join("wat").join(name),
        false => guests.join("prebuilt").join(format!("{name}.wasm")),
    }
}

/// A compile cache that leaves the user's own alone.
pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench-cache")
}

/// `winddown run GUEST`.
pub fn winddown_run(guest: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_winddown"));
    command.arg("run").arg(guest).env("WINDDOWN_CACHE_DIR", cache()).stdin(Stdio::null());
    command
}

/// Runs a command that must succeed, and returns its standard output.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Whether the command line names this part of the benchmark, or names none.
pub fn is_selected(part: &str) -> bool {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    named.is_empty() || named.iter().any(|name| name == part)
}

/// Measurements, in the order in which they were taken.
#[derive(Clone, Default)]
pub struct Samples(Vec<Duration>);

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(samples: I) -> Self {
        Self(samples.into_iter().collect())
    }
}

impl Samples {
    /// Measures each contender once a round, so that a change in the machine's load reaches them all.
    /// They take turns to go first, and a first round that warms caches is not counted.
    pub fn interleaved<T>(
        rounds: usize,
        contenders: &mut [T],
        measure: impl Fn(&mut T) -> Duration,
    ) -> Vec<Self> {
        let mut samples = vec![Self::default(); contenders.len()];
        for round in 0..=rounds {
            for turn in 0..contenders.len() {
                let contender = (round + turn) % contenders.len();
                let sample = measure(&mut contenders[contender]);
                samples[contender].0.extend((round > 0).then_some(sample));
            }
        }
        samples
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        percentile(self.0.clone(), percent)
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }

    /// The median of each round's ratio of this to `base`.
    pub fn ratio_to(&self, base: &Self) -> f64 {
        percentile(self.0.iter().zip(&base.0).map(|(own, base)| own.div_duration_f64(*base)).collect(), 50)
    }

    pub fn summary(&self) -> String {
        let [median, p99, most] = [50, 99, 100].map(|percent| self.percentile(percent));
        format!("median {median:.1?}, p99 {p99:.1?}, max {most:.1?}, n={}", self.0.len())
    }
}

/// By nearest rank.
fn percentile<T: Copy + PartialOrd>(mut values: Vec<T>, percent: usize) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).expect("samples are numbers"));
    values[(values.len() * percent).div_ceil(100).saturating_sub(1)]
}

/// Prints a figure that has a target.
pub fn judge(what: &str, figure: impl Display, target: &str, met: bool) {
    println!("{:<8}{what}: {figure} (target: {target})", if met { "met" } else { "MISSED" });
}

/// Prints a figure that is only for information.
pub fn inform(what: &str, figure: impl Display) {
    println!("{:<8}{what}: {figure}", "");
}

/// Says that a figure is missing, and how to get it.
pub fn not_measured(what: &str, why: &str) {
    println!("{:<8}{what}: NOT MEASURED, as {why}", "MISSING");
}
