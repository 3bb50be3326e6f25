//! Timeouts add up to the grace period.
//!
//! Shutdown flushes and then closes three exporters, and each step may take 5 s. When the collector does
//! not answer, that is all of a 30 s allowance.
//!
//! The fix is one deadline for all the steps, well inside the grace period.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken, Fixed};

const STEP_TIME: Duration = Duration::from_secs(5);
const SHUTDOWN_TIME: Duration = Duration::from_secs(12);

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    stop.wait();

    let deadline = Instant::now() + SHUTDOWN_TIME;
    for step in ["flush", "close"] {
        for exporter in ["traces", "metrics", "logs"] {
            let timeout = match variant {
                Broken => STEP_TIME,
                Fixed => STEP_TIME.min(deadline.saturating_duration_since(Instant::now())),
            };
            if let Err(error) = tell_collector(&format!("{step} {exporter}\n"), timeout) {
                eprintln!("could not {step} {exporter}: {error}");
            }
        }
    }
    Ok(())
}

fn tell_collector(message: &str, timeout: Duration) -> io::Result<()> {
    if timeout.is_zero() {
        return Err(io::ErrorKind::TimedOut.into());
    }
    let mut collector = TcpStream::connect("127.0.0.1:4317")?;
    collector.set_read_timeout(Some(timeout))?;
    collector.write_all(message.as_bytes())?;
    BufReader::new(collector).skip_until(b'\n').map(drop)
}
