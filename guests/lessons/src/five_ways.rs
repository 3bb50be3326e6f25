//! A program that should clean up, and five ways for it to end.

use std::future::pending;
use std::time::Duration;

use winddown_sdk::{Result, on_cleanup, process, run, time};

pub fn broken() -> Result {
    run(async {
        work().await?;
        clean_up()
    })
}

pub fn fixed() -> Result {
    run(async {
        on_cleanup("clean up", async |_cause| clean_up());
        work().await
    })
}

async fn work() -> Result {
    time::sleep(Duration::from_millis(200)).await;
    match std::env::args().nth(1).as_deref() {
        Some("return") => Ok(()),
        Some("error") => Err("the work failed".into()),
        Some("exit") => process::exit(3),
        Some("panic") => panic!("a bug"),
        _ => pending().await,
    }
}

fn clean_up() -> Result {
    println!("cleaned up");
    Ok(())
}
