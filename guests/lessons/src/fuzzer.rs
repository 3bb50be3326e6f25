//! A service that marks itself as running, and removes the mark on a stop.

use std::fs;

use winddown_sdk::{Result, Signal, Signals};

pub fn broken() -> Result {
    fs::write("/data/running", "")?;
    let stop = Signals::new(Signal::STOP);
    stop.wait();
    Ok(fs::remove_file("/data/running")?)
}

pub fn fixed() -> Result {
    let stop = Signals::new(Signal::STOP);
    fs::write("/data/running", "")?;
    stop.wait();
    Ok(fs::remove_file("/data/running")?)
}
