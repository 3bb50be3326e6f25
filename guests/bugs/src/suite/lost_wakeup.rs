//! A wakeup is lost between the check and the wait.
//!
//! The loop tests a flag and then blocks, and the handler only sets the flag. A signal during the wait
//! interrupts it, but one that is handled just before the wait goes unnoticed until the next request.
//!
//! The fix is a pipe that the handler writes to and the wait includes. A queue of signals is such a pipe,
//! provided that nothing empties it on the way into the wait.

use std::io;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};
use crate::plumbing::http::Server;

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut server = Server::listen()?;
    let mut stopping = false;

    while !stopping {
        if variant == Broken {
            // The handler runs here, as it can anywhere, after the flag has been tested.
            stopping |= stop.check().is_some();
        }
        match server.next_request(&stop) {
            Some(request) => request.reply(200, "hello\n"),
            None => stopping = true,
        }
    }
    Ok(())
}
