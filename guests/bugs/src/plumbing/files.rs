//! Saving and removing files safely.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

/// Replaces a file atomically and durably.
pub fn save(path: &str, contents: impl AsRef<[u8]>) -> io::Result<()> {
    save_with(path, |file| file.write_all(contents.as_ref()))
}

/// As [`save`], with whatever `fill` writes.
pub fn save_with(path: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    replace(path, |file| fill(file).and_then(|()| file.sync_all()))?;
    sync_parent(path)
}

/// Fills a temporary file and renames it to `path`, without syncing anything.
///
/// The temporary name is always the same, so the next attempt reuses one that a crash left.
pub fn replace(path: &str, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let temporary = temporary(path);
    let filled = File::create(&temporary).and_then(|mut file| fill(&mut file));
    filled.and_then(|()| fs::rename(&temporary, path)).or_else(|error| remove(&temporary).and(Err(error)))
}

/// Removes what a crash in the middle of [`replace`] left.
pub fn discard_unfinished(path: &str) -> io::Result<()> {
    remove(&temporary(path))
}

fn temporary(path: &str) -> String {
    format!("{path}.tmp")
}

/// Makes the creation, renaming or removal of `path` durable.
pub fn sync_parent(path: &str) -> io::Result<()> {
    File::open(Path::new(path).parent().ok_or(ErrorKind::InvalidInput)?)?.sync_all()
}

/// Removes a file, if it exists.
pub fn remove(path: &str) -> io::Result<()> {
    if_found(fs::remove_file(path)).map(drop)
}

/// Removes a folder and all that is in it, if it exists.
pub fn remove_folder(path: &str) -> io::Result<()> {
    if_found(fs::remove_dir_all(path)).map(drop)
}

/// The text of a file, if it exists.
pub fn read(path: &str) -> io::Result<Option<String>> {
    if_found(fs::read_to_string(path))
}

/// The number in a file, or 0 if there is no file.
pub fn read_number(path: &str) -> io::Result<usize> {
    read(path)?.map_or(Ok(0), |text| text.trim().parse().map_err(io::Error::other))
}

/// Tells a missing file from a failure.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
