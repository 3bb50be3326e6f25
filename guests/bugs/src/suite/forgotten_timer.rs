//! A forgotten timer keeps the process alive.
//!
//! The event loop runs until it has no listener and no timer. Shutdown closes the listener, and forgets a
//! library's periodic check.
//!
//! The fix is for that timer not to count as pending work, as with `unref` in Node.

use std::io;
use std::time::{Duration, Instant};

use winddown_sdk::{Signal, Signals};

use crate::Variant::{self, Broken};
use crate::plumbing::http::{Event, Server};

const CHECK_INTERVAL: Duration = Duration::from_secs(5);

struct Timer {
    due: Instant,
    keeps_loop_alive: bool,
}

pub fn run(variant: Variant) -> io::Result<()> {
    let stop = Signals::new(Signal::STOP);
    let mut server = Server::listen()?;
    let mut health_check =
        Timer { due: Instant::now() + CHECK_INTERVAL, keeps_loop_alive: variant == Broken };

    while server.is_listening() || health_check.keeps_loop_alive {
        match server.next_event(&stop, Some(health_check.due)) {
            Event::Request(request) => request.reply(200, "hello\n"),
            Event::Timer => health_check.due += CHECK_INTERVAL,
            Event::Signal => server.stop_listening(),
            Event::Disconnected => {}
        }
    }
    Ok(())
}
