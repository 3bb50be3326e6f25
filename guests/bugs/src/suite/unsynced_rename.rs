//! A file is renamed without being synced.
//!
//! The rename can reach the disk before the new contents do, so a power loss leaves neither version. No
//! kill can show this.
//!
//! The fix is to sync the file first.

use std::io::{self, Write};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;

pub fn run(variant: Variant) -> io::Result<()> {
    files::replace("/data/settings", |temporary| {
        temporary.write_all(b"language = en\ntheme = dark\n")?;
        if variant == Fixed {
            temporary.sync_all()?;
        }
        Ok(())
    })
}
