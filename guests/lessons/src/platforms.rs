//! A program with twenty seconds of uploads to do when it is stopped.

use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Result, Signal, Signals, Work, process};

const UPLOAD: Duration = Duration::from_millis(1_250);

pub fn broken() -> Result {
    Signals::new(Signal::STOP).wait();
    (1..=16).for_each(upload);
    Ok(())
}

pub fn fixed() -> Result {
    Signals::new(Signal::STOP).wait();
    for part in 1..=16 {
        let left = process::remaining().and_then(|budget| budget.time);
        if left.is_some_and(|left| left <= UPLOAD) {
            println!("leaving parts {part} to 16 for the next start");
            break;
        }
        upload(part);
    }
    Ok(())
}

fn upload(part: u32) {
    let work = Work::begin(&format!("part {part}"));
    sleep(UPLOAD);
    work.finish();
}
