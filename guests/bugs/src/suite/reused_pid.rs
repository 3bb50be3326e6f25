//! A stale pid file names a reused pid.
//!
//! The daemon refuses to start if the pid in its file is running. A restarted container gets its old pid
//! again, so after a kill the daemon mistakes itself for the owner.
//!
//! The fix is to treat a file that names one's own pid as stale.

use std::io;

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Fixed};
use crate::plumbing::files;
use crate::plumbing::lock::{self, PID};

const PID_FILE: &str = "/data/daemon.pid";

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    if let Some(owner) = files::read(PID_FILE)?.and_then(|text| text.parse().ok()) {
        let stale = !lock::is_running(owner) || (variant == Fixed && owner == PID);
        if !stale {
            return Err(io::Error::other(format!("already running as {owner}")));
        }
    }

    let served = files::save(PID_FILE, PID.to_string()).map(|()| _ = stop.wait());
    served.and(files::remove(PID_FILE))
}
