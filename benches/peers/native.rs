//! A fixture as a native process, with a fresh folder for each case.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{build_folder, memory_folder, stdout_of};

#[derive(Clone, Copy, Debug)]
pub enum Linking {
    /// As `cargo build --release` links it.
    Dynamic,
    /// This starts soonest, as there is no library to load.
    Static,
}

pub struct Native {
    program: PathBuf,
    folder: TempDir,
}

impl Native {
    pub fn build(fixture: &str, linking: Linking) -> Self {
        let source =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("guests/fixtures/src/bin/{fixture}.rs"));
        let program = build_folder().join(format!("{fixture}-{linking:?}"));
        let mut rustc = Command::new("rustc");
        rustc.args(["--edition=2024", "-O", "-Cpanic=abort", "-o"]).arg(&program).arg(source);
        if let Linking::Static = linking {
            rustc.args(["-Ctarget-feature=+crt-static", "-Crelocation-model=static"]);
        }
        stdout_of(&mut rustc);
        Self { program, folder: memory_folder() }
    }

    /// Returns whether it succeeded.
    pub fn run(&self, arguments: &[u32]) -> bool {
        let mut command = Command::new(&self.program);
        command.args(arguments.iter().map(u32::to_string)).current_dir(&self.folder).env_clear();
        command.status().expect("the program starts").success()
    }

    /// Gives `case` an empty `data`, in which it must leave `file` and nothing else.
    pub fn in_fresh_folder(&self, file: &str, case: impl FnOnce(&Path)) {
        let data = self.folder.path().join("data");
        fs::create_dir(&data).expect("the folder is writable");
        case(&data);
        fs::remove_file(data.join(file))
            .and_then(|()| fs::remove_dir(&data))
            .expect("the case saved its file");
    }
}
