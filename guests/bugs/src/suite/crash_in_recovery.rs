//! A second crash comes during recovery.
//!
//! Start-up replays the log into memory and deletes it, and the snapshot is written only at the next
//! checkpoint. Until then the recovered keys are nowhere on the disk.
//!
//! The fix is to make the snapshot durable before releasing the log. With the argument `dump`, the store
//! recovers and prints its keys.

use std::collections::BTreeSet;
use std::io;

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::files;
use crate::plumbing::log::{self, Log};

const SNAPSHOT: &str = "/data/snapshot";
const LOG: &str = "/data/log";

pub fn run(variant: Variant) -> io::Result<()> {
    let mut keys = recover(variant)?;
    if crate::argument().as_deref() == Some("dump") {
        keys.iter().for_each(|key| println!("{key}"));
    } else {
        let mut log = Log::open(LOG)?;
        for key in ["apples", "pears"] {
            log.commit(key)?;
            keys.insert(key.into());
        }
    }
    checkpoint(&keys)
}

fn recover(variant: Variant) -> io::Result<BTreeSet<String>> {
    let snapshot = files::read(SNAPSHOT)?.unwrap_or_default();
    let keys = snapshot.lines().map(String::from).chain(log::replay(LOG)?).collect();
    match variant {
        Broken => files::remove(LOG)?,
        Fixed => checkpoint(&keys)?,
    }
    Ok(keys)
}

fn checkpoint(keys: &BTreeSet<String>) -> io::Result<()> {
    files::save(SNAPSHOT, keys.iter().flat_map(|key| [key, "\n"]).collect::<String>())?;
    files::remove(LOG)
}
