//! `winddown report`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use winddown::fuzz::{Finding, Options};
use winddown::record::{Event, Kind, ReadError, Reader, World};
use winddown::report::{Plain, Terminal, Timeline};

use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::{replay, views};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown report run.jsonl
  winddown report findings/torn-file-1a2b3c4d.finding.json --html story.html")]
pub struct Report {
    /// A file that `run --record` wrote, or a finding, which is run again
    record: PathBuf,

    /// List every event, in place of the lanes
    #[arg(long, conflicts_with_all = ["html", "perfetto"])]
    events: bool,

    /// Write one offline page, with a timeline to step through
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,

    /// Write a trace for ui.perfetto.dev, which suits long records
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,

    #[command(flatten)]
    cache: CacheFlags,
}

impl Report {
    pub fn execute(self) -> Result<u8> {
        Forwarder::install().context("cannot listen for signals")?;
        ensure!(
            self.record.exists() && !self.record.is_dir(),
            "there is no file {}; make a record with `winddown run --record FILE`",
            self.record.display()
        );
        let finding = replay::is_finding(&self.record).then(|| self.replay()).transpose()?;
        if self.html.is_some() || self.perfetto.is_some() {
            return self.write_files(finding.as_ref()).map(|()| 0);
        }
        let stdout: Box<dyn Write> = Box::new(BufWriter::new(io::stdout().lock()));
        let mut output = anstream::AutoStream::new(stdout, anstream::AutoStream::choice(&io::stdout()));
        let shown = self.show(finding.as_ref(), &mut output);
        match output.flush().map_err(ReadError::from).and(shown) {
            // Whoever was reading has seen enough.
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
            shown => shown.map(|()| 0).with_context(|| self.cannot_show()),
        }
    }

    fn cannot_show(&self) -> String {
        format!("cannot show {}", self.record.display())
    }

    fn replay(&self) -> Result<Finding> {
        let kept = replay::load(&self.record)?;
        match kept.replay(&self.cache.loader(), &Options::default())?.finding {
            Some(finding) => Ok(finding),
            None => {
                bail!(
                    "the {} no longer shows, so it has no story to show; `winddown replay` says more",
                    kept.kind
                )
            }
        }
    }

    fn write_files(&self, finding: Option<&Finding>) -> Result<()> {
        let mut timeline = Timeline::default();
        let read = self.read(finding, &mut io::sink(), |event, _| {
            timeline.push(event);
            Ok(())
        });
        read.with_context(|| self.cannot_show())?
            .lines()
            .for_each(|note| crate::console::print(format!("{note}\n")));
        if let Some(path) = &self.html {
            let title = self.record.file_name().unwrap_or_default().to_string_lossy();
            views::write_page(path, &finding.map_or_else(|| timeline.to_html(&title), Finding::to_html))?;
        }
        self.perfetto.iter().try_for_each(|path| views::write_trace(path, &timeline))
    }

    fn show(&self, finding: Option<&Finding>, output: &mut dyn Write) -> Result<(), ReadError> {
        let mut timeline = Timeline::default();
        let notes = self.read(finding, output, |event, output| match self.events {
            true => output.write_all(Terminal::Timeline.render(event).unwrap_or_default().as_bytes()),
            false => {
                timeline.push(event);
                Ok(())
            }
        })?;
        if !self.events {
            write!(output, "\n{}", timeline.render())?;
        }
        Ok(output.write_all(notes.as_bytes())?)
    }

    /// Writes what the events are of, passes each to `see`, and returns lines about any that are missing.
    fn read(
        &self,
        finding: Option<&Finding>,
        output: &mut dyn Write,
        mut see: impl FnMut(&Event, &mut dyn Write) -> io::Result<()>,
    ) -> Result<String, ReadError> {
        if let Some(finding) = finding {
            output.write_all(finding.render_narrow().as_bytes())?;
            finding.events.iter().try_for_each(|event| see(event, output))?;
            return Ok(String::new());
        }
        let events = Reader::new(BufReader::new(File::open(&self.record)?))?;
        let version = Plain(&events.header().winddown);
        match events.header().world {
            World::Real => writeln!(output, "A real run of winddown {version}")?,
            World::Simulated { seed } => {
                writeln!(output, "A simulated run of winddown {version}, with seed {seed}")?
            }
        }
        let (mut alive, mut notes, mut is_empty) = (BTreeSet::new(), String::new(), true);
        for event in events {
            let event = match event {
                Err(cut @ ReadError::CutShort(_)) => {
                    notes = format!("The record stops here: {cut}.\n");
                    break;
                }
                event => event?,
            };
            see(&event, output)?;
            is_empty = false;
            match event.kind {
                Kind::Started { .. } => alive.insert(event.guest),
                Kind::Ended(_) => alive.remove(&event.guest),
                _ => false,
            };
        }
        notes.extend(
            is_empty.then_some("No guest had started: the run is only beginning, or its host was killed.\n"),
        );
        notes.extend(alive.into_iter().flatten().map(|guest| {
            format!("{} had not ended: the run is still going, or its host was killed.\n", Plain(&guest))
        }));
        Ok(notes)
    }
}
