//! A failed sync is retried.
//!
//! A sync that fails may mark its pages as clean, so the next one succeeds without storing them.
//!
//! The fix is to treat a failed sync as fatal.

use std::io;
use std::thread::sleep;
use std::time::Duration;

use crate::Variant::{self, Fixed};
use crate::plumbing::log::Log;

pub fn run(variant: Variant) -> io::Result<()> {
    let mut log = Log::open("/data/orders")?;
    for order in ["apples", "pears"] {
        log.append(order)?;
        while let Err(error) = log.sync() {
            if variant == Fixed {
                return Err(error);
            }
            sleep(Duration::from_secs(1));
        }
        println!("stored {order}");
    }
    Ok(())
}
