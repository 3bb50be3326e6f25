//! Three copies of one program, each stopped in its own way.

use std::thread::sleep;
use std::time::Duration;

use winddown_sdk::{Result, Signal, Signals};

pub fn broken() -> Result {
    // The stubborn copy asks for the signals, and never reads them.
    let _stop = is_stubborn().then(|| Signals::new(Signal::STOP));
    loop {
        sleep(Duration::from_secs(1));
    }
}

pub fn fixed() -> Result {
    let signal = Signals::new(Signal::STOP).wait();
    println!("leaving after {signal}");
    Ok(())
}

fn is_stubborn() -> bool {
    std::env::args().any(|argument| argument == "stubborn")
}
