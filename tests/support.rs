//! Runs the binary as a user would, and reads back its record.

mod live;
mod scenario;

use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Output, Stdio};

use winddown::record::{Ending, Event, Kind, Reader};

pub use self::live::Live;
pub use self::scenario::{assert_passes, play, playing, test, written};

/// The flags that choose each world in which the lifecycle rules must hold.
pub const WORLDS: &[&str] = &["", "--sim"];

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

/// Runs [`command`] to its end in each of the [`WORLDS`].
pub fn in_each_world(line: &str) -> impl Iterator<Item = Ran> {
    WORLDS.iter().map(move |world| run(&format!("{line} {world}")))
}

/// `winddown run`, with any file and then the rest of a command line.
pub fn command_for(file: &Path, rest: &str) -> Command {
    let mut command = winddown();
    command.arg("run").arg(file).args(rest.split_whitespace());
    command
}

/// A file that is removed when it is dropped.
pub fn file(contents: impl AsRef<[u8]>) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, contents).unwrap();
    path
}

/// `steps.wat`, made to listen for TERM and announce that it is ready, so that it has to be adapted.
pub fn adapted_steps() -> tempfile::TempPath {
    let listening = r#"
        (import "winddown:lifecycle/signals@0.1.0" "[constructor]listener"
          (func $listen (param i32 i32) (result i32)))
        (import "winddown:lifecycle/process@0.1.0" "ready" (func $ready))
        (func $prologue
          (i32.store8 (i32.const 0) (i32.const 3 (; terminate ;)))
          (drop (call $listen (i32.const 0) (i32.const 1)))
          (call $ready))"#;
    file(fs::read_to_string(guest("steps.wat")).unwrap().replace("(func $prologue)", listening))
}

/// Checks that winddown gave up with one message, which has all these `words`.
#[track_caller]
pub fn assert_refused(command: &mut Command, words: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(125), "{command:?}: {message}");
    assert!(message.starts_with("error: ") && message.matches("error: ").count() == 1, "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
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
        Self { events: events(record), ..Self::unrecorded(output) }
    }

    pub fn unrecorded(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            exit: output.status,
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            events: Vec::new(),
        }
    }

    #[track_caller]
    pub fn status(&self) -> i32 {
        self.exit.code().unwrap_or_else(|| panic!("winddown died of a signal: {self:#?}"))
    }

    /// Checks the status and the whole of standard output.
    #[track_caller]
    pub fn expect(&self, status: i32, stdout: &str) -> &Self {
        assert_eq!((self.status(), &*self.stdout), (status, stdout), "{self:#?}");
        self
    }

    /// Checks that standard error has this text.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "`{text}` is not in:\n{}", self.stderr);
        self
    }

    /// The events' names, with spaces between. Output, which only the simulator records, is left out.
    pub fn story(&self) -> String {
        let name = |event| serde_json::to_value(event).unwrap()["event"].as_str().unwrap().to_owned();
        self.events.iter().map(name).filter(|name| name != "output").collect::<Vec<_>>().join(" ")
    }

    pub fn has(&self, kind: &Kind) -> bool {
        self.events.iter().any(|event| event.kind == *kind)
    }

    pub fn restart_delays_in_milliseconds(&self) -> Vec<u128> {
        let delays = self.events.iter().filter_map(|event| match event.kind {
            Kind::Restarting { delay } => Some(delay.as_millis()),
            _ => None,
        });
        delays.collect()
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

/// Waits until the same signal again counts as a second one.
pub fn outwait_echoes() {
    std::thread::sleep(std::time::Duration::from_millis(250));
}
