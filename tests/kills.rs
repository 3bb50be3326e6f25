//! Rules 1 and 4: a guest dies of an unheard signal, or at its deadline, whatever it is doing.

use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use winddown::Signal;
use winddown::record::{Cause, Deadline, Snapshot, SocketState, Thing};

use crate::support::{Live, Ran, WORLDS, adapted_steps, command, command_for, file, guest, in_each_world};

const UNHEARD: Cause = Cause::Signal { signal: Signal::Interrupt };
const OVERDUE: Cause = Cause::Deadline { deadline: Deadline::Grace };

/// The simulator has no open stdin, pipes or UDP, and cannot reach a test's own sockets.
const REAL: &[&str] = &[""];

/// A guest's script, and how to tell from its ending that it had got to the last step.
#[derive(Clone, Copy)]
struct Stuck<'a> {
    script: &'a str,
    is_there: fn(&Snapshot) -> bool,
    worlds: &'a [&'a str],
}

impl Stuck<'_> {
    /// Only an adapted module can listen, so only such a module can have a deadline.
    fn kill_modules_and_component(self) {
        self.interrupt(&guest("steps.wat"));
        self.interrupt_and_outstay(&adapted_steps());
        self.kill_component();
    }

    fn kill_component(self) {
        let script = &format!("listen=TERM ready {}", self.script);
        Stuck { script, ..self }.interrupt_and_outstay(&guest("probe"));
    }

    fn interrupt(self, guest: &Path) {
        for world in self.worlds {
            self.catch(&UNHEARD, |delay| {
                self.start(guest, &format!("--send INT@{delay:?} {world}")).finish()
            });
        }
        #[cfg(unix)]
        self.catch(&UNHEARD, |delay| {
            let mut live = self.start(guest, "");
            live.await_event(|kind| matches!(kind, winddown::record::Kind::Started { .. }));
            std::thread::sleep(delay);
            live.signal(rustix::process::Signal::INT);
            live.finish()
        });
    }

    /// For a guest that listens for TERM and then says that it is ready.
    fn interrupt_and_outstay(self, guest: &Path) {
        self.interrupt(guest);
        for world in self.worlds {
            self.catch(&OVERDUE, |grace| {
                self.start(guest, &format!("--send TERM@ready --grace {grace:?} {world}")).finish()
            });
        }
        #[cfg(unix)]
        self.catch(&OVERDUE, |grace| {
            let mut live = self.start(guest, &format!("--grace {grace:?}"));
            live.await_event(|kind| *kind == winddown::record::Kind::Ready);
            live.signal(rustix::process::Signal::TERM);
            live.finish()
        });
    }

    fn start(self, guest: &Path, flags: &str) -> Live {
        Live::start(command_for(guest, &format!("{} {flags}", self.script)))
    }

    /// A stuck guest cannot say that it is, and on a busy machine a kill may land before it gets there.
    /// Every kill must work, and they come later and later until one finds the guest in place.
    fn catch(self, cause: &Cause, kill_after: impl Fn(Duration) -> Ran) {
        let mut last = None;
        for doublings in 0..9 {
            let ran = kill_after(Duration::from_millis(50 << doublings));
            let ending = ran.ending();
            assert_eq!((&ending.cause, ending.status), (cause, cause.status()), "{ending:#?}");
            assert!(ran.exit.code().is_none_or(|code| code == i32::from(ending.status)), "{:?}", ran.exit);
            assert!(ran.story().ends_with("ended"), "{}", ran.story());
            if (self.is_there)(&ending.snapshot) {
                return;
            }
            last = Some(ending.clone());
        }
        panic!("`{}` was never caught in place: {last:#?}", self.script);
    }
}

fn runs_in(snapshot: &Snapshot, function: &str) -> bool {
    let mut functions = snapshot.backtrace.iter().filter_map(|frame| frame.function.as_ref());
    snapshot.wait.is_none() && functions.any(|name| name.ends_with(function))
}

/// For longer than a call that is merely in progress.
fn waits_for(snapshot: &Snapshot, is_it: impl Fn(&Thing) -> bool) -> bool {
    let own = snapshot.open.iter().filter(|handle| handle.blocking).map(|handle| &handle.thing);
    let lasting = snapshot.wait.as_ref().filter(|wait| wait.duration > Duration::from_millis(10));
    lasting.is_some_and(|wait| wait.on.iter().chain(own).any(is_it))
}

fn waits_for_socket(snapshot: &Snapshot, wanted: SocketState) -> bool {
    waits_for(snapshot, |thing| matches!(thing, Thing::Socket { state, .. } if *state == wanted))
}

#[test]
fn in_a_loop() {
    Stuck { worlds: WORLDS, script: "spin", is_there: |at| runs_in(at, "spin") }.kill_modules_and_component();
}

#[test]
fn in_its_start_function() {
    let stuck = Stuck { worlds: WORLDS, script: "", is_there: |at| runs_in(at, "spin_at_start") };
    stuck.interrupt(&guest("start-module.wat"));
    stuck.interrupt_and_outstay(&guest("start-component.wat"));
}

#[test]
fn asleep() {
    let is_there = |at: &_| waits_for(at, |thing| matches!(thing, Thing::Timer { .. }));
    Stuck { worlds: WORLDS, script: "sleep=3600000", is_there }.kill_modules_and_component();
}

#[test]
fn reading_a_silent_stdin() {
    Stuck { worlds: REAL, script: "cat", is_there: |at| waits_for(at, |thing| *thing == Thing::Stdin) }
        .kill_modules_and_component();
}

#[test]
fn writing_to_a_full_stdout() {
    let is_there = |at: &_| waits_for(at, |thing| *thing == Thing::Stdout);
    Stuck { worlds: REAL, script: "flood", is_there }.kill_modules_and_component();
}

#[test]
fn writing_to_a_full_stderr() {
    let is_there = |at: &_| waits_for(at, |thing| *thing == Thing::Stderr);
    Stuck { worlds: REAL, script: "flood=stderr", is_there }.kill_modules_and_component();
}

// Preview 1 cannot make a socket, so these are for components alone.
#[test]
fn waiting_for_a_connection() {
    let is_there = |at: &_| waits_for_socket(at, SocketState::Listening);
    Stuck { worlds: WORLDS, script: "accept=127.0.0.1:0 --allow-net loopback", is_there }.kill_component();
}

#[test]
fn waiting_for_a_reply() {
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let script = &format!("fetch={} --allow-net loopback", mute.local_addr().unwrap());
    let is_there = |at: &_| waits_for_socket(at, SocketState::Connected);
    Stuck { worlds: REAL, script, is_there }.kill_component();
}

#[test]
fn waiting_for_a_datagram() {
    let is_there = |at: &_| waits_for_socket(at, SocketState::Datagram);
    Stuck { worlds: REAL, script: "udp=127.0.0.1:0 --allow-net loopback", is_there }.kill_component();
}

#[test]
fn what_was_written_before_a_kill_is_not_lost() {
    let line = "probe say=one warn=two say=three ready spin --send KILL@ready";
    for ran in in_each_world(line) {
        ran.expect(137, "one\nthree\n").says("two\n");
    }
    let output = file("");
    command(line).stdout(File::create(&output).unwrap()).output().unwrap();
    assert_eq!(fs::read_to_string(&output).unwrap(), "one\nthree\n");
}

#[test]
fn a_flood_that_is_cut_off_has_no_gap() {
    let ran = crate::support::run("probe say=first ready flood --send KILL@ready+100ms");
    let mut lines = ran.stdout.split_inclusive('\n');
    assert_eq!((ran.status(), lines.next()), (137, Some("first\n")));
    for (number, line) in lines.enumerate() {
        assert_eq!(line, format!("{number:063}\n"));
    }
}

/// Rule 7. Opening a FIFO that has no writer never returns.
#[cfg(target_os = "linux")]
#[test]
fn stalled_reaping_is_reported_and_winddown_still_exits() {
    let folder = tempfile::tempdir().unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, folder.path().join("fifo"), rustix::fs::Mode::RWXU).unwrap();
    let mut command = command("probe listen=TERM hold=fifo --dir .::/ --explain-after 200ms --grace 10ms");
    command.current_dir(&folder);
    let mut live = Live::start(command);
    live.await_event(|kind| matches!(kind, winddown::record::Kind::Idle { .. }));
    live.signal(rustix::process::Signal::TERM);

    let ran = live.finish();
    ran.expect(137, "").says("could not be reaped");
    assert!(ran.story().ends_with("ended reaping-stalled"), "{}", ran.story());
    assert_eq!(ran.ending().snapshot.wait.as_ref().unwrap().on, [Thing::File { path: "/fifo".into() }]);
}
