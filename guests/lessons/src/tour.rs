//! A worker that stops well, and keeps count of its jobs in a file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Result, Signal, Signals, Work};

pub fn broken() -> Result {
    work_until_stopped(|count| fs::write("/data/count", count))
}

pub fn fixed() -> Result {
    work_until_stopped(|count| {
        let mut draft = File::create("/data/count.new")?;
        draft.write_all(count.as_bytes())?;
        draft.sync_all()?;
        fs::rename("/data/count.new", "/data/count")
    })
}

fn work_until_stopped(save: fn(&str) -> io::Result<()>) -> Result {
    let stop = Signals::new(Signal::STOP);
    let mut count: u32 =
        fs::read_to_string("/data/count")?.parse().unwrap_or(0);
    while stop.check().is_none() {
        count += 1;
        let job = Work::begin(&format!("job {count}"));
        sleep(Duration::from_millis(200));
        job.finish();
    }
    Ok(save(&count.to_string())?)
}
