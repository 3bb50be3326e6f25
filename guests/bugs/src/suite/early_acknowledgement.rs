//! A write is acknowledged before it is durable.
//!
//! The server appends a message and replies, and a timer syncs the log a little later.
//!
//! The fix is to sync before replying.

use std::io;
use std::time::{Duration, Instant};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::http::{Event, Server};
use crate::plumbing::log::Log;

const SYNC_DELAY: Duration = Duration::from_secs(1);

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut log = Log::open("/data/messages")?;
    let mut server = Server::listen()?;
    let mut next_sync = None;

    loop {
        match server.next_event(&stop, next_sync) {
            Event::Request(request) => request.acknowledge(match variant {
                Broken => {
                    next_sync.get_or_insert_with(|| Instant::now() + SYNC_DELAY);
                    log.append(&request.body)
                }
                Fixed => log.commit(&request.body),
            })?,
            Event::Timer => {
                log.sync()?;
                next_sync = None;
            }
            Event::Signal => return log.sync(),
            Event::Disconnected => {}
        }
    }
}
