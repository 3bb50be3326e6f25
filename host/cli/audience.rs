//! Where a run's events go: the terminal and the record.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use winddown::record::{Event, Kind, Stream, World, Writer};
use winddown::report::Terminal;
use winddown::scenario::Scenario;

use crate::{console, views};

/// How every record begins.
pub const RECORD_START: &str = r#"{"format":"winddown-record""#;

/// How long the record may take to accept the last events.
pub const RECORD_PATIENCE: Duration = Duration::from_secs(5);

pub struct Audience {
    record: Option<(PathBuf, Writer<File>)>,
    failure: Option<anyhow::Error>,
}

impl Audience {
    /// `source` is the file that `scenario` came from, which like every input is never overwritten.
    pub fn new(record: Option<&Path>, source: &Path, scenario: &Scenario, world: World) -> Result<Self> {
        let create = |path: &Path| {
            ensure_no_input(path, source, scenario)?;
            views::ensure_room(path, RECORD_START)?;
            let path = path.to_owned();
            let writer = File::create(&path).and_then(|file| Writer::new(file, world));
            writer.with_context(|| cannot_record(&path)).map(|writer| (path, writer))
        };
        Ok(Self { record: record.map(create).transpose()?, failure: None })
    }

    /// Tells of the events without holding up the run, and records them.
    pub fn see(&mut self, events: &[Event]) {
        let text: String = events.iter().filter_map(|event| Terminal::Live.render(event)).collect();
        if !text.is_empty() {
            console::print(text);
        }
        self.record(events);
    }

    /// Writes simulated guests' output with the events in their places, and records them.
    pub fn replay(&mut self, events: &[Event]) -> io::Result<()> {
        self.record(events);
        let mut stdout = BufWriter::new(io::stdout().lock());
        for event in events {
            // As for a real guest, it is no reason to stop that nobody reads standard error.
            match &event.kind {
                Kind::Output { stream: Stream::Stdout, bytes } => stdout.write_all(bytes)?,
                Kind::Output { stream: Stream::Stderr, bytes } => {
                    stdout.flush().map(|()| drop(io::stderr().write_all(bytes)))?
                }
                _ => {
                    if let Some(text) = Terminal::Live.render(event) {
                        stdout.flush().map(|()| console::print_now(&text))?;
                    }
                }
            }
        }
        stdout.flush()
    }

    pub fn record(&mut self, events: &[Event]) {
        // A record with a gap would mislead, so the first failure ends it. The guests carry on.
        if let Some((path, writer)) = &mut self.record
            && let Err(error) = writer.write(events)
        {
            self.failure = Some(anyhow::Error::new(error).context(cannot_record(path)));
            self.record = None;
        }
    }

    pub fn finish(self) -> Result<()> {
        self.failure.map_or(Ok(()), Err)
    }
}

pub fn ensure_no_input(record: &Path, source: &Path, scenario: &Scenario) -> Result<()> {
    let inputs = scenario.guests.iter().flat_map(|guest| [&guest.path].into_iter().chain(&guest.stdin));
    let overwrites = inputs.map(PathBuf::as_path).chain([source]).any(|input| is_same(input, record));
    ensure!(!overwrites, "--record would overwrite the input {}; choose another file", record.display());
    Ok(())
}

fn cannot_record(path: &Path) -> String {
    format!("cannot write the record {} (choose another with --record)", path.display())
}

fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| a.is_file() && b.canonicalize().is_ok_and(|b| a == b))
}
