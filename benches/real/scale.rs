//! A thousand guests in one process: their memory, their drain, and how the time grows with their number.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use winddown::record::{Cause, Event, Kind, Reader};
use winddown::scenario::Scenario;
use winddown::sim::{Plan, Simulator};

use super::process::kibibytes;
use crate::support::{Samples, guest, inform, judge, loader, winddown};

const MANY: usize = 1000;
const GRACE: Duration = Duration::from_secs(2);
/// Guests that spin are killed at the deadline itself, which takes a moment.
const KILLING: Duration = Duration::from_millis(100);
const ROUNDS: usize = 11;

/// A scenario whose guests say that they are ready, and then wait for TERM or ignore it and spin.
struct Crowd {
    folder: TempDir,
    size: usize,
}

impl Crowd {
    fn new(size: usize, spinning: usize) -> Self {
        let table = |number| {
            let last = if number < size - spinning { "wait" } else { "spin" };
            let (path, args) = (guest("probe"), ["listen=TERM", "ready", "say=ready", last]);
            format!("[[guest]]\nname = '{number}'\npath = {path:?}\nargs = {args:?}\ngrace = '{GRACE:?}'\n")
        };
        let crowd = Self { folder: tempfile::tempdir().expect("there is a temporary folder"), size };
        fs::write(crowd.file("run.toml"), (0..size).map(table).collect::<String>()).expect("it is writable");
        crowd
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn command(&self) -> Command {
        let mut command = winddown("run", self.file("run.toml"));
        command.arg("--record").arg(self.file("record")).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// Looks at the process once every guest is ready, and then sends it a real TERM.
    fn inspect_and_stop<R>(&self, inspect: impl FnOnce(&Child) -> R) -> R {
        let mut child = self.command().stdout(Stdio::piped()).spawn().expect("winddown starts");
        let mut lines = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        assert_eq!(lines.by_ref().take(self.size).count(), self.size, "every guest starts");
        let seen = inspect(&child);
        kill_process(Pid::from_child(&child), Signal::TERM).expect("winddown is alive");
        lines.for_each(drop);
        child.wait().expect("winddown ends");
        seen
    }

    fn events(&self) -> Vec<Event> {
        let file = BufReader::new(File::open(self.file("record")).expect("there is a record"));
        Reader::new(file).and_then(Iterator::collect).expect("the record is whole")
    }
}

pub fn measure() {
    memory();
    [10, 100].into_iter().for_each(drain);
    growth("real", |crowd| {
        move || {
            assert!(crowd.command().args(["--send", "TERM@ready"]).status().is_ok_and(|exit| exit.success()));
            crowd.events().last().expect("there are events").at
        }
    });
    growth("simulated", |crowd| {
        let scenario = Scenario::load(crowd.file("run.toml")).expect("the scenario is valid");
        let simulator = Simulator::new(&scenario, &loader()).expect("it loads");
        let plan = Plan::default().send("TERM@ready".parse().expect("it is a trigger"));
        move || {
            let began = Instant::now();
            assert_eq!(simulator.execute(&plan, |_| {}).expect("it runs").outcome.status, 0);
            began.elapsed()
        }
    });
}

/// Resident pages and page tables. The guests' own memories are counted too, so this is an upper bound.
fn memory() {
    let size = |child: &Child| kibibytes(child.id(), "VmRSS") + kibibytes(child.id(), "VmPTE");
    // The first run may have to compile the guest.
    let [_, one, many] = [1, 1, MANY].map(|guests| Crowd::new(guests, 0).inspect_and_stop(size));
    let each = (many - one) / (MANY - 1);
    judge(
        &format!("memory of each of {MANY} idle guests"),
        format!("{each} KiB"),
        "under 1 MiB",
        each < 1024,
    );
}

fn drain(spinning: usize) {
    let crowd = Crowd::new(MANY, spinning);
    crowd.inspect_and_stop(|_| ());
    let events = crowd.events();
    let signalled =
        events.iter().find(|event| matches!(event.kind, Kind::Signal { .. })).expect("TERM came").at;
    let ends = |is: fn(&Cause) -> bool| {
        let wanted = |event: &&Event| matches!(&event.kind, Kind::Ended(ending) if is(&ending.cause));
        let times: Vec<_> = events.iter().filter(wanted).map(|event| event.at - signalled).collect();
        (times.len(), times.into_iter().max().unwrap_or_default())
    };
    let (exited, last_exit) = ends(|cause| *cause == Cause::Exit { code: 0 });
    let (killed, last_kill) = ends(|cause| matches!(cause, Cause::Deadline { .. }));
    judge(
        &format!("drain of {MANY} guests, {spinning} spinning"),
        format!("{exited} exited by {last_exit:.1?}, {killed} killed by {last_kill:.3?}"),
        &format!("the idle exit, and the rest are killed within {KILLING:?} of a grace of {GRACE:?}"),
        (exited, killed) == (MANY - spinning, spinning) && last_kill <= GRACE + KILLING,
    );
}

/// From the first guest's start to the last one's end. Loading is left out, as it would flatter the ratio.
fn growth<Time: Fn() -> Duration>(world: &str, prepare: impl Fn(Crowd) -> Time) {
    let mut timers = [MANY / 10, MANY].map(|size| prepare(Crowd::new(size, 0)));
    let times = Samples::interleaved(ROUNDS, &mut timers, |time| time());
    inform(&format!("start and drain of {} guests, {world}", MANY / 10), times[0].summary());
    inform(&format!("start and drain of {MANY} guests, {world}"), times[1].summary());
    let ratio = times[1].ratio_to(&times[0]);
    judge(
        &format!("ten times the guests, {world}"),
        format!("{ratio:.1} times the time"),
        "at most 12",
        ratio <= 12.0,
    );
}
