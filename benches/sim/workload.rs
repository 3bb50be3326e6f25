//! The guests that save a file, as WebAssembly and as native programs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use tempfile::TempDir;
use winddown::Loader;
use winddown::scenario::{Dir, Guest, Scenario};

use crate::support::{cache, guest, stdout_of};

pub struct Workload {
    pub empty: PathBuf,
    pub saves: PathBuf,
    native_saves: PathBuf,
    native_counter: PathBuf,
    seed: TempDir,
}

impl Workload {
    /// `GUESTS` may name a folder with other builds of `empty.wasm` and `saves.wasm`.
    pub fn new() -> io::Result<Self> {
        let find = |name| {
            env::var_os("GUESTS")
                .map_or_else(|| guest(name), |folder| Path::new(&folder).join(format!("{name}.wasm")))
        };
        let (native_saves, native_counter) = (build_native("saves"), build_native("counter"));
        Ok(Self {
            empty: find("empty"),
            saves: find("saves"),
            native_saves,
            native_counter,
            seed: tempfile::tempdir()?,
        })
    }

    pub fn saves(&self) -> Scenario {
        self.with_data(Guest::new(&self.saves))
    }

    pub fn counter(&self, saves: u32) -> Scenario {
        self.with_data(Guest { args: vec![saves.to_string()], ..Guest::new(guest("counter")) })
    }

    fn with_data(&self, guest: Guest) -> Scenario {
        Guest { dir: vec![Dir { host: self.seed.path().into(), guest: "/data".into() }], ..guest }.into()
    }

    pub fn native_saves(&self, folder: &Path) -> Command {
        in_folder(&self.native_saves, folder)
    }

    pub fn native_counter(&self, folder: &Path) -> Command {
        in_folder(&self.native_counter, folder)
    }
}

fn build_native(name: &str) -> PathBuf {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("guests/fixtures/src/bin/{name}.rs"));
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    stdout_of(
        Command::new("rustc").args(["--edition=2024", "-O", "-Cpanic=abort", "-o"]).arg(&program).arg(source),
    );
    program
}

/// The program uses `data` within `folder`.
fn in_folder(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear();
    command
}

pub fn loader() -> Loader {
    Loader::default().cache(cache())
}

/// A disk's own speed would only flatter the simulator, so real folders are in memory where possible.
pub fn scratch() -> io::Result<TempDir> {
    let memory = Path::new("/dev/shm");
    if memory.is_dir() { tempfile::tempdir_in(memory) } else { tempfile::tempdir() }
}
