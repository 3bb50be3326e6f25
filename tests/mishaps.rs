//! winddown itself is signalled, killed, cut off and refused room. What it leaves neither misleads nor blocks the
//! next run. `tests/mishaps/check.sh` adds a disk that is really full, and a terminal.

mod output;
mod signals;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use winddown::fuzz::Kept;
use winddown::record::{ReadError, Reader};

use crate::support::{Ran, guest, winddown};

const SCENARIO: &str =
    "[[guest]]\npath = 'steps.wat'\nargs = ['sleep=20']\ndir = ['data']\nexpect.status = 0";
const FUZZ: &str = "fuzz save.wat --dir data --faults kill --depth 1 --executions 99";

/// A user's working folder. Commands write under `out`, and their temporary files go in `tmp`.
struct Project(tempfile::TempDir);

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        ["data", "out", "tmp"].iter().for_each(|folder| fs::create_dir(project.path(folder)).unwrap());
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz/fixtures");
        for name in ["save.wat", "data/a", "version-1.jsonl", "version-1.finding.json"] {
            fs::copy(fixtures.join(name), project.path(name.trim_start_matches("version-"))).unwrap();
        }
        fs::copy(guest("steps.wat"), project.path("steps.wat")).unwrap();
        fs::write(project.path("passes.toml"), SCENARIO).unwrap();
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// A whole command line, split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = winddown();
        command.current_dir(&self.0).env("TMPDIR", self.path("tmp")).args(line.split(' '));
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, line: &str) -> Ran {
        finish(&mut self.command(line))
    }

    /// Every file under a folder, by its path from there.
    fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let (top, mut files) = (self.path(folder), BTreeMap::new());
        let mut unvisited = vec![top.clone()];
        while let Some(path) = unvisited.pop() {
            match path.read_dir() {
                Ok(entries) => unvisited.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => {
                    let name = path.strip_prefix(&top).unwrap().display().to_string();
                    files.extend(fs::read(path).ok().map(|contents| (name, contents)));
                }
            }
        }
        files
    }

    /// Checks each file under `out` that is no draft. `usual` is what an undisturbed run leaves there.
    #[track_caller]
    fn assert_sound(&self, usual: &BTreeMap<String, Vec<u8>>, context: &str) {
        let mut left = self.files("out");
        left.retain(|name, _| usual.contains_key(name) || !name.split('/').any(|part| part.starts_with('.')));
        for (name, contents) in &left {
            let is_sound = match name.rsplit('.').next().unwrap() {
                "jsonl" => match Reader::new(&contents[..]) {
                    Ok(mut events) => {
                        events.all(|event| matches!(event, Ok(_) | Err(ReadError::CutShort(_))))
                    }
                    Err(error) => matches!(error, ReadError::Empty),
                },
                "xml" => contents.trim_ascii_end().ends_with(b"</testsuites>"),
                "html" => contents.trim_ascii_end().ends_with(b"</html>"),
                _ if name.ends_with(Kept::SUFFIX) => Kept::load(&self.path("out").join(name)).is_ok(),
                _ => usual.get(name) == Some(contents),
            };
            assert!(is_sound, "{context}: {name} holds {}", String::from_utf8_lossy(contents));
        }
        let exported =
            |files: &BTreeMap<String, _>| files.keys().filter(|name| name.starts_with("export/")).count();
        assert!([0, exported(usual)].contains(&exported(&left)), "{context}: a part of {:?}", left.keys());
    }
}

fn finish(command: &mut Command) -> Ran {
    Ran::unrecorded(command.output().unwrap())
}
