//! `winddown replay`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use winddown::fuzz::{Kept, Replayed, Report};
use winddown::record::{World, Writer};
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
            let hidden = finding.events.len().saturating_sub(MAX_SHOWN_EVENTS);
            text.extend(
                (hidden > 0)
                    .then(|| format!("({hidden} earlier events are left out; --record keeps them all)\n")),
            );
            text.extend(finding.events[hidden..].iter().filter_map(|event| Terminal::Timeline.render(event)));
            text.push('\n');
        }
        console::say(&(text + &verdict(&kept, &replayed)))?;

        let Some(finding) = &replayed.finding else { return Ok(0) };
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

pub fn is_finding(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().ends_with(Kept::SUFFIX.as_bytes())
}

pub fn load(path: &Path) -> Result<Kept> {
    Kept::load(path).with_context(|| format!("cannot replay {}", path.display()))
}

/// Whether the bug is still there, and how that is known.
pub fn verdict(kept: &Kept, Replayed { changed, finding, search, .. }: &Replayed) -> String {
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
            (None, search) => {
                let (executions, exhausted) =
                    search.as_ref().map_or((0, false), |search| (search.executions, search.exhausted));
                let extent = if exhausted {
                    "which tried all that could have shown it"
                } else {
                    "which was not exhaustive"
                };
                let gaps = search.as_ref().map(Report::render_gaps).unwrap_or_default();
                format!(
                    "{gaps}The {} is gone. A new search of {executions} executions, {extent}, did not find it.\n",
                    kept.kind
                )
            }
        }
}
