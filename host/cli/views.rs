//! Writing pages and traces. One replaces an earlier one of its kind, and never any other file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use winddown::report::{PAGE_START, Timeline};

use crate::whole;

pub fn ensure_room_for_page(path: &Path) -> Result<()> {
    ensure_room(path, PAGE_START)
}

/// Empties an earlier file that begins with `start`, so that it cannot pass for the result of a run that is stopped.
pub fn empty_earlier(path: &Path, start: &str) {
    if path.is_file() && ensure_room(path, start).is_ok() {
        // If it cannot be written, that is said when its turn comes.
        let _ = File::create(path);
    }
}

pub fn write_page(path: &Path, page: &str) -> Result<()> {
    ensure_room_for_page(path)?;
    whole::file(path, |file| file.write_all(page.as_bytes())).with_context(|| cannot_write(path))
}

pub fn write_trace(path: &Path, timeline: &Timeline) -> Result<()> {
    ensure_room(path, Timeline::PERFETTO_START)?;
    whole::file(path, |file| timeline.write_perfetto(file)).with_context(|| cannot_write(path))
}

/// Checks that a file that is there begins with `start`, or was cut short within it.
pub fn ensure_room(path: &Path, start: &str) -> Result<()> {
    let mut found = Vec::new();
    // Reading a pipe or a device could block, and neither has contents to lose.
    if path.is_file() {
        let read = File::open(path).and_then(|file| file.take(start.len() as u64).read_to_end(&mut found));
        read.with_context(|| cannot_write(path))?;
    }
    ensure!(
        start.as_bytes().starts_with(&found),
        "{} is there already, and is not an earlier file of this kind; choose another name",
        path.display()
    );
    Ok(())
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {} (choose another place)", path.display())
}
