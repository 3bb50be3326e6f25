//! A write error is ignored.
//!
//! The tool writes through a buffer, which flushes when it is dropped and has nowhere to report an error.
//! A full disk gives a short file and status 0.
//!
//! The fix is to flush explicitly, and sync, since closing a file reports nothing either.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use crate::Variant::{self, Fixed};

pub fn run(variant: Variant) -> io::Result<()> {
    let mut table = BufWriter::new(File::create("/data/squares.csv")?);
    for number in 1..=20 {
        writeln!(table, "{number},{}", number * number)?;
    }

    if variant == Fixed {
        table.into_inner()?.sync_all()?;
    }
    Ok(())
}
