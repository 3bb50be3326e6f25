//! The stop runs against a half-built program.
//!
//! The handler is live during a long start-up, and closes a store that start-up goes on to read.
//!
//! The fix is for the handler only to record the request, and for start-up to give up at a safe point.

use std::fs::File;
use std::io;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut store = Some(File::open("/data/settings")?);

    // Start-up yields while another part comes up, and so the handler can run.
    if stop.sleep(Duration::from_millis(50)).is_some() {
        match variant {
            Broken => store = None,
            Fixed => return Ok(()),
        }
    }

    let settings = io::read_to_string(store.as_ref().expect("the store is open"))?;
    println!("started with {} settings", settings.lines().count());
    stop.wait();
    Ok(())
}
