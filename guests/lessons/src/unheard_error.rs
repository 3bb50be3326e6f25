//! A shop that sends a receipt while it packs an order.

use std::time::Duration;

use winddown_sdk::{Result, Work, run, spawn, time};

pub fn broken() -> Result {
    run(async {
        spawn("receipt", send_receipt());
        pack_order().await;
        Ok(())
    })
}

pub fn fixed() -> Result {
    run(async {
        spawn("receipt", async {
            if let Err(error) = send_receipt().await {
                println!("no receipt for now: {error}");
            }
            Ok(())
        });
        pack_order().await;
        Ok(())
    })
}

async fn send_receipt() -> Result {
    time::sleep(Duration::from_millis(200)).await;
    Err("the mail server is down".into())
}

async fn pack_order() {
    let order = Work::begin("pack the order");
    time::sleep(Duration::from_millis(500)).await;
    order.finish();
}
