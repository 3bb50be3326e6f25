//! A clean stop repeats a batch.
//!
//! The consumer commits its position at the start of the next round, and a signal leaves the loop between
//! rounds. The next run processes the last batch again.
//!
//! The fix is to commit on the way out.

use std::io;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::topic::Consumer;

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut consumer = Consumer::resume()?;

    while stop.sleep(Duration::from_millis(100)).is_none() {
        consumer.commit()?;
        let Some(batch) = consumer.fetch() else { return Ok(()) };
        consumer.process(&batch)?;
    }

    if variant == Fixed {
        consumer.commit()?;
    }
    Ok(())
}
