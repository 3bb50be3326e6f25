//! A kill truncates the settings.
//!
//! Saving empties the file and then writes it. A kill in between leaves nothing, and the next start
//! quietly uses the defaults.
//!
//! The fix is to write and sync another file, and rename it over the old one.

use std::{fs, io};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::files;

const SETTINGS: &str = "/data/settings";

pub fn run(variant: Variant) -> io::Result<()> {
    let text = files::read(SETTINGS)?.unwrap_or_default();
    let mut settings: Vec<_> = text.lines().filter_map(|line| line.split_once(" = ")).collect();
    settings.retain(|(key, _)| *key != "theme");
    settings.push(("theme", "dark"));

    let text: String = settings.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    match variant {
        Broken => fs::write(SETTINGS, text),
        Fixed => files::save(SETTINGS, text),
    }
}
