//! `winddown report`.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use winddown::record::{Kind, ReadError, Reader, World};
use winddown::report::{Plain, Terminal};

#[derive(clap::Args)]
pub struct Report {
    /// A file that `run --record` wrote
    record: PathBuf,
}

impl Report {
    pub fn execute(self) -> Result<u8> {
        ensure!(
            self.record.exists() && !self.record.is_dir(),
            "there is no file {}; make a record with `winddown run --record FILE`",
            self.record.display()
        );
        let stdout: Box<dyn Write> = Box::new(BufWriter::new(io::stdout().lock()));
        let mut output = anstream::AutoStream::new(stdout, anstream::AutoStream::choice(&io::stdout()));
        let shown = self.show(&mut output);
        match output.flush().map_err(ReadError::from).and(shown) {
            // Whoever was reading has seen enough.
            Err(ReadError::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(0),
            shown => shown.map(|()| 0).with_context(|| format!("cannot show {}", self.record.display())),
        }
    }

    fn show(&self, output: &mut impl Write) -> Result<(), ReadError> {
        let events = Reader::new(BufReader::new(File::open(&self.record)?))?;
        let version = Plain(&events.header().winddown);
        match events.header().world {
            World::Real => writeln!(output, "A real run of winddown {version}")?,
            World::Simulated { seed } => {
                writeln!(output, "A simulated run of winddown {version}, with seed {seed}")?
            }
        }
        let mut alive = BTreeSet::new();
        for event in events {
            let event = match event {
                Err(cut @ ReadError::CutShort(_)) => {
                    writeln!(output, "The record stops here: {cut}.")?;
                    break;
                }
                event => event?,
            };
            output.write_all(Terminal::Timeline.render(&event).unwrap_or_default().as_bytes())?;
            match event.kind {
                Kind::Started { .. } => alive.insert(event.guest),
                Kind::Ended(_) => alive.remove(&event.guest),
                _ => false,
            };
        }
        for guest in alive.into_iter().flatten() {
            writeln!(
                output,
                "{} had not ended: the run is still going, or its host was killed.",
                Plain(&guest)
            )?;
        }
        Ok(())
    }
}
