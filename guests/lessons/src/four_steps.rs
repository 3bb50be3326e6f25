//! A worker on a queue that never runs dry.

use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Result, Signal, Signals, Work, process};

pub fn broken() -> Result {
    let stop = Signals::new(Signal::STOP);
    for job in 1.. {
        if stop.check().is_some() {
            println!("I will stop once the queue is empty");
        }
        perform(job);
    }
    process::exit(0)
}

pub fn fixed() -> Result {
    let stop = Signals::new(Signal::STOP);
    for job in 1.. {
        if let Some(signal) = stop.check() {
            println!("stopping after {signal}"); // 1. Say why.
            break; // 2. Take no new work.
        }
        perform(job); // 3. What has begun is finished.
    }
    process::exit(0) // 4. Exit, with a status that is true.
}

fn perform(number: u32) {
    let job = Work::begin(&format!("job {number}"));
    sleep(Duration::from_millis(200));
    job.finish();
}
