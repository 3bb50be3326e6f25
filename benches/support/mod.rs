//! What the benchmarks share: finding guests, running commands, and printing figures against targets.

mod samples;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use winddown::Loader;

pub use self::samples::{Samples, per_second, time};

/// A prebuilt guest, or with `.wat` a hand-written one.
pub fn guest(name: &str) -> PathBuf {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("guests");
    match name.ends_with(".wat") {
        true => guests.join("wat").join(name),
        false => guests.join("prebuilt").join(format!("{name}.wasm")),
    }
}

/// A guest in another language, which `benches/run.sh` builds.
pub fn foreign_guest(name: &str) -> Option<PathBuf> {
    let path =
        std::env::var_os("FOREIGN_GUESTS").map(|folder| Path::new(&folder).join(format!("{name}.wasm")));
    if path.is_none() {
        not_measured(name, "FOREIGN_GUESTS is not set");
    }
    path
}

pub fn build_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// A compile cache that leaves the user's own alone.
pub fn cache() -> PathBuf {
    build_folder().join("bench-cache")
}

pub fn loader() -> Loader {
    Loader::default().cache(cache())
}

/// A disk's own speed would hide that of the hosts, so real folders are in memory where possible.
pub fn memory_folder() -> TempDir {
    let memory = Path::new("/dev/shm");
    if memory.is_dir() { tempfile::tempdir_in(memory) } else { tempfile::tempdir() }
        .expect("a temporary folder")
}

/// Random bytes in files of 25 kB, fifty to a folder.
pub fn fill_folder(folder: &Path, megabytes: usize) {
    use rand_core::Rng;
    let (mut random, mut bytes) = (rand_pcg::Pcg64Mcg::new(1), vec![0; 25_000]);
    for number in 0..megabytes * 40 {
        let folder = folder.join((number / 50).to_string());
        random.fill_bytes(&mut bytes);
        std::fs::create_dir_all(&folder)
            .and_then(|()| std::fs::write(folder.join(number.to_string()), &bytes))
            .expect("the folder is writable");
    }
}

/// `winddown SUBCOMMAND SUBJECT`.
pub fn winddown(subcommand: &str, subject: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_winddown"));
    command.arg(subcommand).arg(subject.as_ref()).env("WINDDOWN_CACHE_DIR", cache()).stdin(Stdio::null());
    command
}

/// Runs a command that must succeed, and returns its standard output.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

/// Runs a command that must succeed, with its standard output going through a pipe to nowhere.
pub fn drain(command: &mut Command) {
    let mut child = command.stdout(Stdio::piped()).spawn().expect("the command starts");
    let mut output = std::io::BufReader::with_capacity(1 << 20, child.stdout.take().expect("it is piped"));
    std::io::copy(&mut output, &mut std::io::sink()).expect("the pipe is readable");
    assert!(child.wait().is_ok_and(|status| status.success()), "{command:?} failed");
}

/// Prints a figure that has a target.
pub fn judge(what: &str, figure: impl Display, target: &str, met: bool) {
    println!("{:<8}{what}: {figure} (target: {target})", if met { "met" } else { "MISSED" });
}

pub fn at_least(what: &str, ratio: f64, target: f64) {
    judge(what, format!("{ratio:.2}"), &format!("at least {target}"), ratio >= target);
}

pub fn at_most(what: &str, ratio: f64, target: f64) {
    judge(what, format!("{ratio:.2}"), &format!("at most {target}"), ratio <= target);
}

/// Prints a figure that is only for information.
pub fn inform(what: &str, figure: impl Display) {
    println!("{:<8}{what}: {figure}", "");
}

/// Says that a figure is missing, and how to get it.
pub fn not_measured(what: &str, why: &str) {
    println!("{:<8}{what}: NOT MEASURED, as {why}", "MISSING");
}
