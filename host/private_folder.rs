//! Folders whose contents winddown trusts, and which other users must therefore not be able to write.

use std::path::Path;
use std::{fs, io};

/// Makes the folder if need be, and checks it.
pub(crate) fn create(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // A link that someone else made could lead to any folder of ours.
    let link = fs::symlink_metadata(folder)?;
    ensure_owner(&link).and_then(|()| ensure_private(&fs::metadata(folder)?))
}

/// A folder's group may write to it, as many a umask has it. Whatever they put there is theirs, and refused.
pub(crate) fn ensure_private(metadata: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(metadata) & if metadata.is_dir() { 0o002 } else { 0o022 } != 0 {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "other users can write to it"));
    }
    ensure_owner(metadata)
}

#[cfg_attr(not(unix), expect(unused_variables))]
fn ensure_owner(metadata: &fs::Metadata) -> io::Result<()> {
    #[cfg(unix)]
    if ![0, rustix::process::geteuid().as_raw()].contains(&std::os::unix::fs::MetadataExt::uid(metadata)) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    Ok(())
}
