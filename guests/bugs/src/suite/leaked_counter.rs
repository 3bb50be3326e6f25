//! An aborted request leaks the drain's counter.
//!
//! The count of active requests goes down only after a reply has been written. Once a client has hung up
//! in the middle of one, no later drain sees it reach zero.
//!
//! The fix is to lower the count when a request is aborted too.

use std::io;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::http::{self, Event, InFlight, Server};

const REPORT: &str = "all is well\n";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut server = Server::listen()?;
    let mut streaming = InFlight::new(Duration::from_millis(50));
    let mut active = 0;

    while server.is_listening() || active > 0 {
        match server.next_event(&stop, streaming.due()) {
            Event::Request(request) => {
                if request.send(&http::head(200, REPORT.len())).is_ok() {
                    active += 1;
                    streaming.push(request);
                }
            }
            Event::Timer => {
                let sent = streaming.pop().is_some_and(|request| request.send(REPORT).is_ok());
                if sent || variant == Fixed {
                    active -= 1;
                }
            }
            Event::Signal => server.stop_listening(),
            Event::Disconnected => {}
        }
    }
    Ok(())
}
