//! The folder is never synced.
//!
//! An upload is written, synced, renamed and confirmed. The rename is a change to the folder, so a power
//! loss can still undo it.
//!
//! The fix is to sync the folder before replying, and fail the request if that fails.

use std::io::{self, Write};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;
use crate::plumbing::http::Server;

const DOCUMENT: &str = "/data/document";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    files::discard_unfinished(DOCUMENT)?;
    let mut server = Server::listen()?;
    while let Some(request) = server.next_request(&stop) {
        request.acknowledge(store(variant, &request.body))?;
    }
    Ok(())
}

fn store(variant: Variant, upload: &str) -> io::Result<()> {
    files::replace(DOCUMENT, |temporary| {
        temporary.write_all(upload.as_bytes())?;
        temporary.sync_all()
    })?;
    if variant == Fixed {
        files::sync_parent(DOCUMENT)?;
    }
    Ok(())
}
