//! A cache that is written to a database when the program stops.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use winddown_sdk::{Cause, Ending, Result};
use winddown_sdk::{after_signal, on_cleanup, run, time};

static DATABASE_IS_OPEN: AtomicBool = AtomicBool::new(true);

pub fn broken() -> Result {
    run(async {
        on_cleanup("cache", flush_cache);
        on_cleanup("database", close_database);
        after_signal(Ending::Exit(0));
        pending().await
    })
}

pub fn fixed() -> Result {
    run(async {
        on_cleanup("database", close_database); // Opened first, closed last.
        on_cleanup("cache", flush_cache);
        after_signal(Ending::DieBySignal);
        pending().await
    })
}

async fn flush_cache(_: Cause) -> Result {
    time::sleep(Duration::from_millis(100)).await;
    match DATABASE_IS_OPEN.load(Ordering::Relaxed) {
        true => println!("flushed the cache"),
        false => println!("lost the cache: the database is closed"),
    }
    Ok(())
}

async fn close_database(_: Cause) -> Result {
    time::sleep(Duration::from_millis(100)).await;
    DATABASE_IS_OPEN.store(false, Ordering::Relaxed);
    println!("closed the database");
    Ok(())
}
