//! Two workers that must take turns.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Lock, Result, Work};

pub fn broken() -> Result {
    while File::create_new("/data/lock").is_err() {
        sleep(Duration::from_millis(100));
    }
    take_my_turn();
    Ok(fs::remove_file("/data/lock")?)
}

pub fn fixed() -> Result {
    let _held = Lock::new("turn").wait()?;
    take_my_turn();
    Ok(())
}

fn take_my_turn() {
    let turn = Work::begin("my turn");
    sleep(Duration::from_millis(500));
    turn.finish();
}
