//! Temporary files are left behind.
//!
//! The converter builds an archive from scratch files, and removes them only when it gets to the end.
//!
//! The fix is to remove them however the conversion ends.

use std::time::Duration;
use std::{fs, io};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::files;

const SCRATCH: &str = "/data/scratch";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    // A kill gives no chance to clean up, so the next run has to.
    files::remove_folder(SCRATCH)?;

    let converted = convert(&stop);
    match variant {
        Broken => converted.and_then(|()| files::remove_folder(SCRATCH)),
        Fixed => converted.and(files::remove_folder(SCRATCH)),
    }
}

fn convert(stop: &Signals) -> io::Result<()> {
    fs::create_dir(SCRATCH)?;
    let pages = [1, 2].map(|number| format!("{SCRATCH}/page-{number}"));
    for page in &pages {
        fs::write(page, format!("the text of {page}\n"))?;
        if let Some(signal) = stop.sleep(Duration::from_millis(100)) {
            return Err(io::Error::other(format!("interrupted by {signal}")));
        }
    }

    let archive = format!("{SCRATCH}/archive");
    files::save(&archive, pages.iter().map(fs::read_to_string).collect::<io::Result<String>>()?)?;
    fs::rename(archive, "/data/archive")
}
