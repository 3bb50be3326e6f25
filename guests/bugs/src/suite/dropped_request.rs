//! A request in flight is dropped.
//!
//! The server takes 200 ms to answer. Told to stop, it closes its listener and exits at once.
//!
//! The fix is to exit only when the open requests have been answered.

use std::io;
use std::time::Duration;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::http::{InFlight, Request, Server};

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut in_flight = InFlight::new(Duration::from_millis(200));
    in_flight.serve(Server::listen()?, &stop, answer);

    if variant == Fixed {
        in_flight.drain(answer);
    }
    Ok(())
}

fn answer(request: Request) {
    request.reply(200, "hello\n");
}
