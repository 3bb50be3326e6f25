//! `winddown schema`.

use anyhow::Result;
use winddown::scenario::Scenario;

pub fn execute() -> Result<u8> {
    crate::console::say(&Scenario::schema()).map(|_| 0)
}
