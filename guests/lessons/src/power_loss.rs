//! A till that gives each sale the next number.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::Result;

pub fn broken() -> Result {
    sell(|number| {
        fs::write("/data/sale.new", number)?;
        Ok(fs::rename("/data/sale.new", "/data/sale")?)
    })
}

pub fn fixed() -> Result {
    sell(|number| {
        fs::write("/data/sale.new", number)?;
        File::open("/data/sale.new")?.sync_all()?; // The contents.
        fs::rename("/data/sale.new", "/data/sale")?;
        Ok(File::open("/data")?.sync_all()?) // The name.
    })
}

fn sell(save: fn(&str) -> Result) -> Result {
    let number = fs::read_to_string("/data/sale")?.parse::<u32>()? + 1;
    save(&number.to_string())?;
    println!("sale {number} is saved");
    sleep(Duration::from_millis(400));
    Ok(())
}
