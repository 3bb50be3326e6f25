//! A search that computes and never waits.

use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Result, Signal, Signals};

pub fn broken() -> Result {
    let _stop = Signals::new(Signal::STOP);
    load_the_puzzle();
    loop {
        search_a_little();
    }
}

pub fn fixed() -> Result {
    let stop = Signals::new(Signal::STOP);
    load_the_puzzle();
    while stop.check().is_none() {
        search_a_little();
    }
    Ok(())
}

fn load_the_puzzle() {
    sleep(Duration::from_millis(1));
}

fn search_a_little() {
    for candidate in 0..10_000_u32 {
        black_box(candidate);
    }
}
