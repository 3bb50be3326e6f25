//! Runs the binary as a user would, and reads back its record.

use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use winddown::record::{Ending, Event, Kind, Reader};

/// The binary, with a compile cache that all tests share.
pub fn winddown() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_winddown"));
    command.env("WINDDOWN_CACHE_DIR", cache()).env_remove("WINDDOWN_LOG").stdin(Stdio::null());
    command
}

pub fn cache() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache")
}

/// A prebuilt guest, or with `.wat` a hand-written one.
pub fn guest(name: &str) -> PathBuf {
    let guests = Path::new(env!("CARGO_MANIFEST_DIR")).join("guests");
    match name.ends_with(".wat") {
        true => guests.join("wat").join(name),
        false => guests.join("prebuilt").join(format!("{name}.wasm")),
    }
}

/// `winddown run`, with a guest's name and then the rest of a command line, split at spaces.
pub fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = winddown();
    command.arg("run").arg(guest(words.next().unwrap())).args(words);
    command
}

/// Runs [`command`] to its end.
pub fn run(line: &str) -> Ran {
    record(&mut command(line))
}

/// Runs a `winddown run` to its end with `--record`.
pub fn record(command: &mut Command) -> Ran {
    let record = tempfile::NamedTempFile::new().unwrap();
    Ran::new(command.arg("--record").arg(record.path()).output().unwrap(), record.path())
}

/// The events in a record so far.
pub fn events(record: &Path) -> Vec<Event> {
    let reader = Reader::new(BufReader::new(File::open(record).unwrap()));
    reader.map(|events| events.map_while(Result::ok).collect()).unwrap_or_default()
}

#[derive(Debug)]
pub struct Ran {
    pub exit: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub events: Vec<Event>,
}

impl Ran {
    pub fn new(output: Output, record: &Path) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            exit: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            events: events(record),
        }
    }

    #[track_caller]
    pub fn status(&self) -> i32 {
        self.exit.code().unwrap_or_else(|| panic!("winddown died of a signal: {self:#?}"))
    }

    pub fn endings(&self) -> impl Iterator<Item = &Ending> {
        self.events.iter().filter_map(|event| match &event.kind {
            Kind::Ended(ending) => Some(&**ending),
            _ => None,
        })
    }

    /// How the last life ended.
    #[track_caller]
    pub fn ending(&self) -> &Ending {
        self.endings().last().unwrap_or_else(|| panic!("no life ended: {self:#?}"))
    }
}

/// A scenario in `examples/scenarios`.
pub fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("examples/scenarios/{name}.toml"))
}
