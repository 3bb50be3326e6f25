//! A half-initialised folder stops every start.
//!
//! The first start creates a folder and then its files. Later starts take the folder as proof that all
//! the files are there.
//!
//! The fix is to recognise an incomplete folder, move it aside, and initialise again.

use std::{fs, io};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;

const DATABASE: &str = "/data/db";
const SET_ASIDE: &str = "/data/db.incomplete";
/// In the order of their creation.
const PARTS: [&str; 3] = ["/data/db/tables", "/data/db/index", "/data/db/manifest"];

pub fn run(variant: Variant) -> io::Result<()> {
    let [.., last_part] = PARTS;
    if variant == Fixed && fs::exists(DATABASE)? && !fs::exists(last_part)? {
        files::remove_folder(SET_ASIDE)?;
        fs::rename(DATABASE, SET_ASIDE)?;
    }

    if !fs::exists(DATABASE)? {
        fs::create_dir(DATABASE)?;
        PARTS.iter().try_for_each(|part| files::save(part, "version 1\n"))?;
    }
    PARTS.iter().try_for_each(|part| fs::read(part).map(drop))?;
    println!("the database is open");
    Ok(())
}
