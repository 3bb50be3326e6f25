//! The binary as the kernel sees it: real signals, and time on a core.

use std::fs;
use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStdout, Stdio};
use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::process::{Pid, Signal, kill_process};

use super::latency::{BETWEEN_WAKES, WAKES, judge_wakes};
use crate::support::{guest, judge, winddown};

const SETTLING: Duration = Duration::from_millis(500);
const WATCHED: Duration = Duration::from_secs(3);

/// A probe that listens for USR1 and has gone on to its last step.
struct Waiting {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Waiting {
    fn start(step: &str) -> Self {
        let mut command = winddown("run", guest("probe"));
        command.args(["--allow-net", "loopback", "listen=USR1", "say=waiting", step]);
        let mut child =
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("winddown starts");
        let output = BufReader::new(child.stdout.take().expect("it is piped")).lines();
        let mut waiting = Self { child, output };
        assert_eq!(waiting.line(), "waiting");
        waiting
    }

    fn line(&mut self) -> String {
        self.output.next().and_then(Result::ok).expect("the guest prints a line")
    }

    /// Summed over its threads, to the nanosecond.
    fn time_on_a_core(&self) -> Duration {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).expect("/proc is mounted");
        let time = |thread: fs::DirEntry| {
            let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            figures.split(' ').next()?.parse().ok().map(Duration::from_nanos)
        };
        threads.flatten().map(|thread| time(thread).expect("the kernel keeps schedstat")).sum()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// From just before `kill(2)` until the guest, having read the signal, reads the same wall clock.
pub fn wake() {
    let mut guest = Waiting::start("time-wakes");
    let delay = |_| {
        sleep(BETWEEN_WAKES);
        let sent = SystemTime::now();
        kill_process(Pid::from_child(&guest.child), Signal::USR1).expect("winddown is alive");
        let woke = UNIX_EPOCH + Duration::from_nanos(guest.line().parse().expect("the line is a time"));
        woke.duration_since(sent).expect("the wall clock runs forwards")
    };
    judge_wakes("wake by kill(2)", &(0..WAKES).map(delay).collect());
}

pub fn idle() {
    for (state, step) in
        [("for a signal", "wait"), ("asleep", "sleep=60000"), ("on a socket", "accept=127.0.0.1:0")]
    {
        let guest = Waiting::start(step);
        sleep(SETTLING);
        let before = guest.time_on_a_core();
        sleep(WATCHED);
        let used = guest.time_on_a_core() - before;
        judge(
            &format!("idle CPU, waiting {state}"),
            format!("{used:?} in {WATCHED:?}"),
            "none",
            used.is_zero(),
        );
    }
}

/// A size from a process's `status` file, such as `VmRSS`.
pub fn kibibytes(process: u32, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{process}/status")).expect("/proc is mounted");
    let size =
        status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.strip_suffix("kB"));
    size.and_then(|size| size.trim().parse().ok()).expect("the field is a size")
}
