//! Records are appended after a torn one.
//!
//! A replay stops at the first bad record, but the store appends at the end of the file. After one torn
//! write, everything that it confirms is on the disk and can never be read.
//!
//! The fix is to cut the log back to its last good record. Only the store knows what can be read, so
//! finding this takes [`verify`].

use std::io;

use wasip2::random::random::get_random_u64;

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::log::{self, Log};

const KEYS: &str = "/data/keys";

pub fn run(variant: Variant) -> io::Result<()> {
    if crate::argument().as_deref() == Some("verify") {
        return verify();
    }
    println!("found {} keys", log::replay(KEYS)?.len());
    let mut log = match variant {
        Broken => Log::open_at_end(KEYS)?,
        Fixed => Log::open(KEYS)?,
    };

    for _ in 0..2 {
        let key = format!("{:016x}", get_random_u64());
        log.commit(&key)?;
        println!("stored {key}");
    }
    Ok(())
}

/// Every key that was confirmed can be read back.
fn verify() -> io::Result<()> {
    let readable = log::replay(KEYS)?;
    let output = io::read_to_string(io::stdin())?;
    let mut confirmed = output.lines().filter_map(|line| line.strip_prefix("stored "));
    match confirmed.find(|key| !readable.iter().any(|readable| readable == key)) {
        Some(key) => Err(io::Error::other(format!("{key} was confirmed and cannot be read"))),
        None => Ok(()),
    }
}
