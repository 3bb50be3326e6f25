//! A clock that wants to say goodbye.

use std::time::Duration;

use winddown_sdk::{Result, Signal, on_signal, process, run, time};

pub fn broken() -> Result {
    run(async {
        on_signal(&[Signal::Interrupt], |_signal| {
            println!("goodbye");
            Ok(())
        });
        tick().await
    })
}

pub fn fixed() -> Result {
    run(async {
        on_signal(&[Signal::Interrupt], |signal| {
            println!("goodbye");
            process::die_by(signal)
        });
        tick().await
    })
}

async fn tick() -> Result {
    loop {
        time::sleep(Duration::from_millis(600)).await;
        println!("tick");
    }
}
