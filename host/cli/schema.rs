//! `winddown schema`.

use std::io::Write;

use anyhow::Result;
use winddown::scenario::Scenario;

pub fn execute() -> Result<u8> {
    match std::io::stdout().write_all(Scenario::schema().as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}
