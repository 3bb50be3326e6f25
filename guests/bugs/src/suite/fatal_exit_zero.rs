//! The status is 0 after a fatal error.
//!
//! The server sends fatal errors through its ordinary shutdown, which always exits 0. When memory runs
//! out, its supervisor sees no reason to restart it.
//!
//! The fix is a status that tells the two apart.

use std::io;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::http::Server;

const SESSION_BYTES: usize = 256 << 10;

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let outcome = serve(&stop);

    eprintln!("shutting down");
    match variant {
        Broken => Ok(()),
        Fixed => outcome,
    }
}

fn serve(stop: &Signals) -> io::Result<()> {
    let mut server = Server::listen()?;
    let mut sessions = Vec::new();
    while let Some(request) = server.next_request(stop) {
        request.acknowledge(new_session().map(|session| sessions.push(session)))?;
    }
    Ok(())
}

fn new_session() -> io::Result<Vec<u8>> {
    let mut session = Vec::new();
    session.try_reserve_exact(SESSION_BYTES)?;
    Ok(session)
}
