//! Files and folders that appear whole or not at all: each is written as a draft, and then renamed.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::tidy::{self, Temporary};

/// How a draft's name starts. Only KILL leaves one behind.
const DRAFT: &str = ".winddown-draft-";

/// Writes or replaces a file.
pub fn file(path: &Path, write: impl Fn(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: File| {
        let mut output = BufWriter::new(file);
        write(&mut output)?;
        Ok(output.into_inner()?)
    };
    let in_place = || File::create(path).and_then(fill).map(drop);
    let old = fs::symlink_metadata(path).ok();
    // A pipe, a device or a link such as /dev/stdout is a way to somewhere else, and has to stay.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return in_place();
    }
    let replace = || {
        let draft = draft(parent(path), |draft| File::create_new(draft).map(drop))?;
        let file = File::options().write(true).open(draft.path())?;
        old.iter().try_for_each(|old| file.set_permissions(old.permissions()))?;
        fill(file)?.sync_all()?;
        tidy::undisturbed(|| fs::rename(draft.path(), path))
    };
    replace().or_else(|error| match error.kind() {
        // The file may be writable where its folder is not, or be mounted into a container by itself.
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy => in_place(),
        _ => Err(error),
    })
}

/// Checks that a folder is new or empty. `flag` is the one that named it.
pub fn ensure_free(folder: &Path, flag: &str) -> Result<()> {
    let is_draft = |entry: DirEntry| entry.file_name().to_string_lossy().starts_with(DRAFT);
    let is_empty = folder.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_draft)));
    ensure!(
        is_empty || !folder.exists(),
        "{} is not an empty folder; give {flag} a new one",
        folder.display()
    );
    Ok(())
}

/// Makes a new folder, or fills an empty one, with what `write` puts in the folder that it is given.
pub fn folder(path: &Path, flag: &str, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    ensure_free(path, flag)?;
    let fill = || {
        // One that is there may be a mount point or a shell's working folder, so it is not replaced.
        let is_new = !path.exists();
        let place = if is_new { parent(path) } else { path };
        fs::create_dir_all(place)?;
        let draft = draft(place, |draft| fs::create_dir(draft))?;
        write(draft.path())?;
        let move_up = |entry: DirEntry| fs::rename(entry.path(), path.join(entry.file_name()));
        anyhow::Ok(tidy::undisturbed(|| match is_new {
            true => fs::rename(draft.path(), path),
            false => draft.path().read_dir()?.try_for_each(|entry| move_up(entry?)),
        })?)
    };
    fill().with_context(|| format!("cannot export to {} (choose another folder with {flag})", path.display()))
}

fn draft(folder: &Path, create: impl FnMut(&Path) -> io::Result<()>) -> io::Result<Temporary> {
    Temporary::new(|| {
        let draft = tempfile::Builder::new().prefix(DRAFT).disable_cleanup(true).make_in(folder, create)?;
        Ok(PathBuf::from(draft.path()))
    })
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
