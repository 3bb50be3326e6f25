//! `winddown wit`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use winddown::WIT_FILES;

use crate::signals::Forwarder;
use crate::whole;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown wit wit

Then, for C, Python or JavaScript:
  wit-bindgen c wit --world imports
  componentize-py -d wit -w command componentize app -o app.wasm
  jco componentize app.js --wit wit --world-name command --out app.wasm")]
pub struct Wit {
    /// The folder to write to, which is created if need be
    dir: PathBuf,

    /// Replace files that are there and differ
    #[arg(long)]
    force: bool,
}

impl Wit {
    pub fn execute(self) -> Result<u8> {
        Forwarder::install().context("cannot listen for signals")?;
        let files = WIT_FILES.map(|(path, text)| (self.dir.join(path), text));
        for (path, text) in &files {
            let differs = fs::read(path).is_ok_and(|existing| existing != text.as_bytes());
            ensure!(
                self.force || !differs,
                "{} is there and differs; add --force to replace it",
                path.display()
            );
        }
        for (path, text) in &files {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| whole::file(path, |file| file.write_all(text.as_bytes())));
            written.with_context(|| format!("cannot write {} (choose another folder)", path.display()))?;
        }
        Ok(0)
    }
}
