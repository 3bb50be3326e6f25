//! An editor that loads its settings, and saves them slowly.

use std::fs::{self, File};
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::Result;

pub fn broken() -> Result {
    let settings = load()?;
    write_slowly("/data/settings", &settings)
}

pub fn fixed() -> Result {
    let settings = load()?;
    write_slowly("/data/settings.new", &settings)?;
    Ok(fs::rename("/data/settings.new", "/data/settings")?)
}

fn load() -> Result<String> {
    let settings = fs::read_to_string("/data/settings")?;
    println!("loaded {settings}");
    match settings.ends_with('}') {
        true => Ok(settings),
        false => Err("the settings are cut short".into()),
    }
}

fn write_slowly(path: &str, text: &str) -> Result {
    let mut file = File::create(path)?;
    for piece in text.as_bytes().chunks(8) {
        file.write_all(piece)?;
        sleep(Duration::from_millis(100));
    }
    Ok(())
}
