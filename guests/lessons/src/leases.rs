//! Two writers of one price, of which the first is slow.

use std::fs::{self, File};
use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Lock, Result, Work};

const TOO_OLD: Duration = Duration::from_millis(300);

pub fn broken() -> Result {
    while File::create_new("/data/lock").is_err() {
        sleep(Duration::from_millis(50));
        if age_of("/data/lock").is_ok_and(|age| age > TOO_OLD) {
            println!("the lock is old, so its holder must be dead");
            fs::remove_file("/data/lock")?;
        }
    }
    store(&work_out_price())?;
    fs::remove_file("/data/lock").or(Ok(()))
}

pub fn fixed() -> Result {
    let lease = Lock::new("price").lease(TOO_OLD).wait()?;
    store_unless_overtaken(&work_out_price(), lease.token())
}

fn work_out_price() -> String {
    let price = std::env::args().nth(1).unwrap_or_default();
    let work = Work::begin(&format!("the {price} price"));
    sleep(Duration::from_millis(if price == "old" { 800 } else { 200 }));
    work.finish();
    price
}

fn age_of(path: &str) -> Result<Duration> {
    Ok(fs::metadata(path)?.modified()?.elapsed()?)
}

fn store(price: &str) -> Result {
    fs::write("/data/price", price)?;
    println!("stored the {price} price");
    Ok(())
}

/// Stands for a database, which would compare and write in a single step.
fn store_unless_overtaken(price: &str, token: u64) -> Result {
    let newest: u64 = fs::read_to_string("/data/token")?.parse()?;
    if token < newest {
        println!("refused: token {token} is older than token {newest}");
        return Ok(());
    }
    fs::write("/data/token", token.to_string())?;
    store(price)
}
