//! An empty lock file blocks every start.
//!
//! The daemon creates its lock and then writes its pid there. A kill in between leaves a lock that no
//! later start can parse, which is a fatal error.
//!
//! The fix is to warn and replace it. That alone could rob a daemon that is just starting, so a lock of
//! the host's keeps other daemons out.

use std::fs::File;
use std::io::{self, Write};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};
use crate::plumbing::files;
use crate::plumbing::lock::{self, PID};

const LOCK: &str = "/data/lock";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let running = || io::Error::other("already running");
    let _only_daemon =
        (variant == Fixed).then(|| lock::try_acquire("daemon").ok_or_else(running)).transpose()?;

    if let Some(text) = files::read(LOCK)? {
        match (text.parse(), variant) {
            (Ok(owner), _) if owner != PID && lock::is_running(owner) => return Err(running()),
            (Ok(_), _) => {}
            (Err(_), Broken) => return Err(io::Error::other("the lock file is invalid")),
            (Err(_), Fixed) => eprintln!("replacing an invalid lock file"),
        }
        files::remove(LOCK)?;
    }

    let served = File::create_new(LOCK)?.write_all(PID.to_string().as_bytes()).map(|()| _ = stop.wait());
    served.and(files::remove(LOCK))
}
