//! `winddown schema`.

use anyhow::Result;
use winddown::scenario::Scenario;

use crate::console;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown schema > winddown.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn execute(self) -> Result<u8> {
        console::say(&Scenario::schema())?;
        Ok(0)
    }
}
