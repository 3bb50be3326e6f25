//! An idle keep-alive connection blocks the drain.
//!
//! The drain waits until no connection is left, and one that is waiting for its next request never
//! learns of the shutdown.
//!
//! The fix is to wait only for busy connections, and close the idle ones.

use std::io;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::http::{Event, Server};

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut server = Server::listen()?;
    while server.is_listening() || server.has_connections() {
        match server.next_event(&stop, None) {
            Event::Request(request) => {
                request.reply(200, "hello\n");
                server.keep_alive(request);
            }
            Event::Signal => {
                server.stop_listening();
                if variant == Fixed {
                    server.close_idle_connections();
                }
            }
            Event::Disconnected | Event::Timer => {}
        }
    }
    Ok(())
}
