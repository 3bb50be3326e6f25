//! The record file: a header line, then one event a line.

use std::io::{self, BufRead, Read, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Event;

const FORMAT: &str = "winddown-record";
const VERSION: u32 = 1;
/// Well above the largest event, which is an ending that lists a thousand long paths.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// The first line of a record.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    format: String,
    version: u32,
    /// The version of winddown that wrote it.
    pub winddown: String,
    /// Where the run took place.
    #[serde(flatten)]
    pub world: World,
}

/// Where a run took place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "world", rename_all = "kebab-case")]
pub enum World {
    /// On the host's own clock, disk and network.
    Real,
    /// In the simulator.
    Simulated {
        /// The seed that repeats it.
        seed: u64,
    },
}

/// Writes a record.
#[derive(Debug)]
pub struct Writer<W> {
    output: W,
    lines: Vec<u8>,
}

impl<W: Write> Writer<W> {
    /// Starts a record by writing its header.
    pub fn new(output: W, world: World) -> io::Result<Self> {
        let winddown = env!("CARGO_PKG_VERSION").into();
        let mut writer = Self { output, lines: Vec::new() };
        writer.write_lines(&[Header { format: FORMAT.into(), version: VERSION, winddown, world }])?;
        Ok(writer)
    }

    /// Appends events and flushes them, so that they outlive a killed host.
    pub fn write(&mut self, events: &[Event]) -> io::Result<()> {
        self.write_lines(events)
    }

    fn write_lines(&mut self, values: &[impl Serialize]) -> io::Result<()> {
        self.lines.clear();
        for value in values {
            serde_json::to_writer(&mut self.lines, value)?;
            self.lines.push(b'\n');
        }
        self.output.write_all(&self.lines)?;
        self.output.flush()
    }
}

/// Why a record could not be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The first line is not a record's header.
    #[error("it is not a winddown record; make one with `winddown run --record FILE`")]
    NotARecord,
    /// It has no line at all.
    #[error(
        "it is empty, as when its host was killed at once or its disk was full; make another with `winddown run --record FILE`"
    )]
    Empty,
    /// A later winddown wrote it.
    #[error("it has format version {0}, and this winddown reads up to {VERSION}; upgrade winddown")]
    Newer(u32),
    /// A whole line is not an event.
    #[error("line {line} is damaged: {reason}")]
    Damaged {
        /// The line, from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
    },
    /// The last line stops short, as when the host was killed while writing it. All before it are good.
    #[error("line {0} was cut short")]
    CutShort(usize),
}

/// Reads a record, one event at a time.
#[derive(Debug)]
pub struct Reader<R> {
    lines: Lines<R>,
    header: Header,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header.
    pub fn new(input: R) -> Result<Self, ReadError> {
        #[derive(Deserialize)]
        struct Version {
            format: String,
            version: u32,
        }

        let mut lines = Lines { input, line: Vec::new(), number: 0 };
        let first = lines.next()?.ok_or(ReadError::Empty)?;
        let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first);
        let claims_format = first.starts_with(format!("{{\"format\":\"{FORMAT}\"").as_bytes());
        match serde_json::from_slice::<Version>(first).map(|found| (found.format == FORMAT, found.version)) {
            Ok((true, version)) if version > VERSION => Err(ReadError::Newer(version)),
            Ok((false, _)) => Err(ReadError::NotARecord),
            Err(_) if !claims_format => Err(ReadError::NotARecord),
            _ => Ok(Self { header: lines.parse()?, lines }),
        }
    }

    /// The record's first line.
    pub fn header(&self) -> &Header {
        &self.header
    }

    fn next_event(&mut self) -> Result<Option<Event>, ReadError> {
        self.lines.next()?.is_some().then(|| self.lines.parse()).transpose()
    }
}

impl<R: BufRead> Iterator for Reader<R> {
    type Item = Result<Event, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_event().transpose()
    }
}

#[derive(Debug)]
struct Lines<R> {
    input: R,
    line: Vec<u8>,
    number: usize,
}

impl<R: BufRead> Lines<R> {
    /// The line that was read last.
    fn parse<T: DeserializeOwned>(&self) -> Result<T, ReadError> {
        let line = self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line);
        serde_json::from_slice(line.trim_ascii_end()).map_err(|error| match self.number {
            number if error.is_eof() && !line.ends_with(b"\n") => ReadError::CutShort(number),
            number => ReadError::Damaged { line: number, reason: error.to_string().replace(" line 1 ", " ") },
        })
    }

    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<&[u8]>, ReadError> {
        loop {
            self.line.clear();
            self.number += 1;
            match self.input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.line)? as u64 {
                0 => return Ok(None),
                MAX_LINE_BYTES => {
                    return Err(ReadError::Damaged { line: self.number, reason: "it is over 64 MiB".into() });
                }
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(Some(&self.line)),
            }
        }
    }
}
