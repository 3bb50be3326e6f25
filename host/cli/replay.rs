//! `winddown replay`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use winddown::fuzz::{Kept, Replayed, Report};
use winddown::record::{Event, Kind, World, Writer};
use winddown::report::{Plain, Terminal};

use crate::audience::RECORD_START;
use crate::fuzz::Budget;
use crate::loading::CacheFlags;
use crate::signals::Forwarder;
use crate::{console, views, whole};

/// A longer story shows its end. The record has it all.
const MAX_SHOWN_EVENTS: usize = 60;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown replay findings/torn-file-1a2b3c4d.finding.json
  winddown replay findings/torn-file-1a2b3c4d.finding.json --export-disk crashed")]
pub struct Replay {
    /// A file that `fuzz` wrote
    finding: PathBuf,

    /// Write the story's events to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Copy the disk that the last fault left into this new or empty folder
    #[arg(long, value_name = "DIR")]
    export_disk: Option<PathBuf>,

    #[command(flatten)]
    budget: Budget,

    #[command(flatten)]
    cache: CacheFlags,
}

impl Replay {
    pub fn execute(self) -> Result<u8> {
        Forwarder::install().context("cannot listen for signals")?;
        let kept = load(&self.finding)?;
        self.export_disk.iter().try_for_each(|folder| whole::ensure_free(folder, "--export-disk"))?;
        self.record
            .iter()
            .try_for_each(|record| crate::audience::ensure_no_input(record, &self.finding, &kept.scenario))?;
        self.record.iter().for_each(|path| views::empty_earlier(path, RECORD_START));
        let replayed = kept.replay(&self.cache.loader(), &self.budget.options())?;

        let mut text = String::new();
        if let Some(finding) = &replayed.finding {
            let events = with_whole_lines(&finding.events);
            let hidden = events.len().saturating_sub(MAX_SHOWN_EVENTS);
            text.extend(
                (hidden > 0)
                    .then(|| format!("({hidden} earlier events are left out; --record keeps them all)\n")),
            );
            text.extend(events[hidden..].iter().filter_map(|event| Terminal::Timeline.render(event)));
            text.push('\n');
        }
        console::say(&(text + &verdict(&kept, &replayed)))?;

        let Some(finding) = &replayed.finding else { return Ok((!replayed.is_gone()).into()) };
        if let Some(path) = &self.record {
            let written = whole::file(path, |file| {
                Writer::new(file, World::Simulated { seed: kept.scenario.seed })?.write(&finding.events)
            });
            written.with_context(|| format!("cannot write the record {}", path.display()))?;
        }
        if let Some(folder) = &self.export_disk {
            whole::folder(folder, "--export-disk", |draft| Ok(kept.export(&finding.disk, draft)?))?;
        }
        Ok(1)
    }
}

/// Joins the writes that make up a line of output.
fn with_whole_lines(events: &[Event]) -> Vec<Event> {
    let goes_on = |event: &Event, next: &Event| match (&event.kind, &next.kind) {
        (Kind::Output { stream, bytes }, Kind::Output { stream: next_stream, .. }) => {
            (&event.guest, stream) == (&next.guest, next_stream) && !bytes.ends_with(b"\n")
        }
        _ => false,
    };
    let join = |writes: &[Event]| {
        let mut line = writes[0].clone();
        if let Kind::Output { bytes, .. } = &mut line.kind {
            let pieces = writes.iter().filter_map(|write| match &write.kind {
                Kind::Output { bytes, .. } => Some(bytes),
                _ => None,
            });
            *bytes = pieces.flatten().copied().collect();
        }
        line
    };
    events.chunk_by(goes_on).map(join).collect()
}

pub fn is_finding(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(Kept::SUFFIX.as_bytes())
}

pub fn load(path: &Path) -> Result<Kept> {
    Kept::load(path).with_context(|| format!("cannot replay {}", path.display()))
}

/// Whether the bug is still there, and how that is known.
pub fn verdict(kept: &Kept, replayed: &Replayed) -> String {
    let Replayed { changed, finding, search, .. } = replayed;
    let gaps = search.as_ref().map(Report::render_gaps).unwrap_or_default();
    let changed = if changed.is_empty() {
        String::new()
    } else {
        format!("Changed since it was found: {}.\n", Plain(&changed.join(", ")))
    };
    changed
        + &match (finding, search) {
            (Some(finding), None) => finding.render(),
            (Some(finding), Some(_)) => {
                format!("Its own plan no longer shows it, but a new search does.\n{}", finding.render())
            }
            (None, _) if !replayed.is_gone() => {
                format!("{gaps}Inconclusive: the {} did not show, but it had no fair chance to.\n", kept.kind)
            }
            (None, search) => {
                let (executions, exhausted) =
                    search.as_ref().map_or((0, false), |search| (search.executions, search.exhausted));
                let extent = if exhausted {
                    "which tried all that could have shown it"
                } else {
                    "which was not exhaustive"
                };
                format!(
                    "{gaps}The {} is gone. A new search of {executions} executions, {extent}, did not find it.\n",
                    kept.kind
                )
            }
        }
}
