//! A buffered log is lost.
//!
//! The server keeps one line for each request in memory, and writes them out a hundred at a time. A signal
//! makes it exit without doing so.
//!
//! The fix is to flush on the way out. No host can see a guest's buffer, so finding this takes [`verify`].

use std::fs::File;
use std::io::{self, Write};
use std::{env, mem};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;
use crate::plumbing::http::Server;

const ACCESS_LOG: &str = "/data/access.log";
const LINES_PER_FLUSH: usize = 100;
const GREETING: &str = "listening";

pub fn run(variant: Variant) -> io::Result<()> {
    if crate::argument().as_deref() == Some("verify") {
        return verify();
    }
    let stop = Signals::new(Signal::STOP);
    let mut log = File::options().append(true).create(true).open(ACCESS_LOG)?;
    let mut flush =
        |lines: Vec<String>| log.write_all(lines.concat().as_bytes()).and_then(|()| log.sync_all());
    let mut server = Server::listen()?;
    println!("{GREETING}");

    let mut lines = Vec::new();
    while let Some(request) = server.next_request(&stop) {
        request.reply(200, "hello\n");
        lines.push(format!("{} 200\n", request.path));
        if lines.len() == LINES_PER_FLUSH {
            flush(mem::take(&mut lines))?;
        }
    }

    if variant == Fixed {
        flush(lines)?;
    }
    Ok(())
}

/// Each answered request has a line, unless a crash or an error may have taken the buffer.
fn verify() -> io::Result<()> {
    let variable = |name| env::var(name).map_err(io::Error::other);
    let lives = io::read_to_string(io::stdin())?.matches(GREETING).count();
    if lives != 1 || variable("WINDDOWN_STATUS")? != "0" {
        return Ok(());
    }
    let answered: usize = variable("WINDDOWN_ANSWERED")?.parse().map_err(io::Error::other)?;
    let logged = files::read(ACCESS_LOG)?.unwrap_or_default().lines().count();
    if logged < answered {
        return Err(io::Error::other(format!("{answered} requests were answered, and {logged} logged")));
    }
    Ok(())
}
