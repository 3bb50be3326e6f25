//! The position is saved before the work.
//!
//! The consumer commits messages that it has only read. After a kill, the next run skips them.
//!
//! The fix is to commit once the results are durable.

use std::io;

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::topic::Consumer;

pub fn run(variant: Variant) -> io::Result<()> {
    let mut consumer = Consumer::resume()?;
    while let Some(batch) = consumer.fetch() {
        match variant {
            Broken => {
                consumer.commit()?;
                consumer.process(&batch)?;
            }
            Fixed => {
                consumer.process(&batch)?;
                consumer.commit()?;
            }
        }
    }
    Ok(())
}
