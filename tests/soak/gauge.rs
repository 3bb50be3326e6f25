//! Counts cycles, and compares what the process holds early and late in them.

use std::time::{Duration, Instant};
use std::{array, fs, thread};

use super::Result;

/// What is read, and how much it may rise in a quarter of the cycles. Resident memory moves in steps of megabytes as the allocator
/// sees fit, so it is the heap that shows a small leak: four bytes a cycle, in a full soak.
const MEASURES: [(&str, u64); 5] = [
    ("KiB on the heap", 32),
    ("KiB resident", 4 << 10),
    ("threads", 0),
    ("descriptors", 0),
    ("mappings", 16),
];
const READINGS: u64 = 100;
/// The threads of a run that is over take a moment to exit.
const SETTLE: Duration = Duration::from_millis(20);

type Reading = [u64; MEASURES.len()];

pub struct Gauge {
    cycles: u64,
    done: u64,
    readings: Vec<Reading>,
}

impl Gauge {
    /// Prints the figures of a soak, and returns whether they were flat.
    pub fn measure(name: &str, cycles: u64, soak: impl FnOnce(&mut Self) -> Result) -> Result<bool> {
        let (mut gauge, began) =
            (Self { cycles, done: 0, readings: Vec::with_capacity(2 * READINGS as usize) }, Instant::now());
        if cycles < READINGS {
            return Err(format!("{cycles} cycles of {name} are too few to tell anything").into());
        }
        soak(&mut gauge)?;
        if gauge.done < cycles {
            return Err(format!("{name} stopped after {} of {cycles} cycles", gauge.done).into());
        }

        // The first quarter warms up. A thread may be on its way out at any one reading, so the least counts.
        let quarter = gauge.readings.len() / 4;
        let quarters = [1, 2, 3].map(|index| least(&gauge.readings[index * quarter..][..quarter]));
        println!("{name}: {cycles} cycles in {:.1?}", began.elapsed());
        let mut is_flat = true;
        for (index, (measure, slack)) in MEASURES.into_iter().enumerate() {
            // A leak goes on, where a cache that fills late rises once.
            let [early, middle, late] = quarters.map(|reading| reading[index]);
            let grew = middle > early + slack && late > middle + slack;
            println!("  {early}, {middle}, {late} {measure}{}", if grew { ": IT GROWS" } else { "" });
            is_flat &= !grew;
        }
        Ok(is_flat)
    }

    /// Counts a cycle, and returns whether another is wanted.
    pub fn count(&mut self) -> Result<bool> {
        self.done += 1;
        if self.done.is_multiple_of(self.cycles / READINGS) {
            thread::sleep(SETTLE);
            self.readings.push(read()?);
        }
        Ok(self.done < self.cycles)
    }
}

fn least(readings: &[Reading]) -> Reading {
    array::from_fn(|measure| readings.iter().map(|reading| reading[measure]).min().unwrap_or_default())
}

fn read() -> Result<Reading> {
    let heap = super::heap::bytes() as u64 >> 10;
    let status = fs::read_to_string("/proc/self/status")?;
    let field = |name: &str| -> Result<u64> {
        let value = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
        Ok(value.ok_or(format!("/proc/self/status has no {name}"))?.parse()?)
    };
    let descriptors = fs::read_dir("/proc/self/fd")?.count() as u64;
    let mappings = fs::read_to_string("/proc/self/maps")?.lines().count() as u64;
    Ok([heap, field("VmRSS:")?, field("Threads:")?, descriptors, mappings])
}
