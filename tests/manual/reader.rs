//! Follows a page as its reader would, in a folder of its own.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, iter};

use tempfile::TempDir;
use winddown::scenario::Scenario;

use super::CHECKOUT;
use super::page::Block;
use crate::support::cache;

/// Stops at the first failure, leaves no job running, and says in which folder it ended.
const PROLOGUE: &str = r#"set -euo pipefail
exec 2>&1
trap 'pwd >"$SCRATCH/folder"; for job in $(jobs -pr); do kill "$job"; done' EXIT
exits() { local status=0; eval "$2" || status=$?; ((status == $1)) || { echo "status $status: $2"; exit 1; }; }
"#;

pub struct Reader<'a> {
    page: &'a str,
    scratch: TempDir,
    /// Where the last commands ended, and what they printed.
    folder: PathBuf,
    output: String,
}

impl<'a> Reader<'a> {
    pub fn new(page: &'a str, binary: &Path) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("winddown");
        for name in ["examples", "guests"] {
            copy(&Path::new(CHECKOUT).join(name), &folder.join(name));
        }
        fs::create_dir(scratch.path().join("bin")).unwrap();
        symlink(binary, scratch.path().join("bin/winddown")).unwrap();
        Self { page, scratch, folder, output: String::new() }
    }

    pub fn play(&mut self, block: &Block) {
        match block {
            Block::Commands(commands) => self.run(commands),
            Block::Output(expected) => self.compare(expected),
            Block::File { name, text } => fs::write(self.folder.join(name), text).unwrap(),
            Block::Scenario(text) => self.validate(text),
        }
    }

    fn run(&mut self, commands: &str) {
        let expect = |line: &str| match line.rsplit_once("# exits ") {
            Some((command, status)) => format!("exits {status} '{}'\n", command.replace('\'', r"'\''")),
            None => format!("{line}\n"),
        };
        let path = env::var_os("PATH").unwrap();
        let path = iter::once(self.scratch.path().join("bin")).chain(env::split_paths(&path));
        let ran = Command::new("bash")
            .args(["-c", &(PROLOGUE.to_owned() + &String::from_iter(commands.lines().map(expect)))])
            .current_dir(&self.folder)
            .env("PATH", env::join_paths(path).unwrap())
            .env("CHECKOUT", CHECKOUT)
            .env("SCRATCH", self.scratch.path())
            .env("WINDDOWN_CACHE_DIR", cache())
            .env_remove("CARGO_TARGET_DIR")
            .env_remove("WINDDOWN_LOG")
            .stdin(Stdio::null())
            .output()
            .unwrap();
        self.output = String::from_utf8_lossy(&ran.stdout).into();
        assert!(ran.status.success(), "{}:\n{commands}\n{}:\n{}", self.page, ran.status, self.output);
        self.folder = fs::read_to_string(self.scratch.path().join("folder")).unwrap().trim_end().into();
    }

    fn compare(&self, expected: &str) {
        expected.split(['\n', '…']).fold(&*self.output, |rest, piece| match rest.split_once(piece) {
            Some((_, rest)) => rest,
            None => panic!("{}: `{piece}` is not in its place in:\n{}", self.page, self.output),
        });
    }

    fn validate(&self, text: &str) {
        let has_guest = text.parse::<toml::Table>().is_ok_and(|table| table.contains_key("guest"));
        let file = self.scratch.path().join("scenario.toml");
        fs::write(&file, text.to_owned() + if has_guest { "" } else { "[[guest]]\npath = 'app.wasm'" })
            .unwrap();
        Scenario::load(file).unwrap_or_else(|error| panic!("{}: {error}", self.page));
    }
}

/// The prebuilt guests are large and only read, so they are linked to.
fn copy(from: &Path, to: &Path) {
    if from.ends_with("guests/prebuilt") {
        symlink(from, to).unwrap();
    } else if from.is_file() {
        fs::copy(from, to).unwrap();
    } else if !from.ends_with("target") {
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name));
        }
    }
}
