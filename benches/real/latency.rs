//! Kills and wake-ups through the library, timed by the run's own events.

use std::thread;
use std::time::Duration;

use winddown::Signal;
use winddown::real::{Run, Running};
use winddown::record::{Cause, Kind};
use winddown::scenario::{Grace, Guest, Net, Restart, Span};

use crate::support::{self, Samples, judge};

const KILLS: u32 = 1000;
const GRACE: Duration = Duration::from_millis(5);
pub const WAKES: usize = 1000;
/// Long enough for the guest, and the core under it, to be asleep again.
pub const BETWEEN_WAKES: Duration = Duration::from_millis(2);

fn start(script: &str, settings: Guest) -> Running {
    let args = script.split(' ').map(String::from).collect();
    let guest = Guest { path: support::guest("probe"), args, ..settings };
    let run = Run::new(&guest.into(), &support::loader());
    run.and_then(Run::start).expect("the probe starts")
}

/// From the deadline until the guest's code has stopped. Each life starts its own drain and outstays it.
pub fn kill() {
    let settings = Guest {
        grace: Some(Grace(Some(GRACE))),
        restart: Some(Restart::Always),
        restart_delay: Some(Span::default()),
        max_restarts: Some(KILLS - 1),
        allow_net: vec![Net::Loopback],
        ..Guest::default()
    };
    for (state, step) in [("spinning", "spin"), ("asleep", "sleep=60000"), ("on a socket", "udp=127.0.0.1:0")]
    {
        let mut lateness = Vec::new();
        let ended = start(&format!("stopping=benchmark {step}"), settings.clone()).wait(|events| {
            for event in events {
                if let Kind::Ended(ending) = &event.kind {
                    assert!(matches!(ending.cause, Cause::Deadline { .. }), "{ending:?}");
                    lateness.extend(ending.drain.map(|drain| drain.time - GRACE));
                }
            }
        });
        ended.expect("the run ends");
        let lateness = Samples::from_iter(lateness);
        let met = lateness.percentile(99) <= Duration::from_millis(2);
        judge(&format!("kill lateness, {state}"), lateness.summary(), "p99 within 2ms", met);
    }
}

/// From `Control::signal` until the waiting guest has taken the signal from its listener.
pub fn wake() {
    let running = start("listen=USR1 ready heed", Guest::default());
    let control = running.control();
    let (mut sent, mut delays) = (Duration::ZERO, Vec::new());
    let ended = running.wait(|events| {
        for event in events {
            match event.kind {
                Kind::Signal { .. } => sent = event.at,
                Kind::SignalRead { .. } => delays.push(event.at - sent),
                _ => {}
            }
            if matches!(event.kind, Kind::Ready | Kind::SignalRead { .. }) {
                thread::sleep(BETWEEN_WAKES);
                control.signal(if delays.len() < WAKES { Signal::User1 } else { Signal::Kill });
            }
        }
    });
    ended.expect("the run ends");
    judge_wakes("wake through the library", &Samples::from_iter(delays));
}

pub fn judge_wakes(what: &str, delays: &Samples) {
    judge(what, delays.summary(), "median within 200µs", delays.median() <= Duration::from_micros(200));
}
