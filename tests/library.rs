//! Running guests through the public API.

use winddown::real::{Run, Running};
use winddown::record::{Cause, Kind};
use winddown::scenario::{Grace, Guest, Scenario};
use winddown::{Error, LoadError, Loader, Outcome, Problem, Signal};

use crate::support::{cache, guest};

fn probe(script: &str) -> Guest {
    let args = script.split(' ').map(String::from).collect();
    Guest { args, grace: Some(Grace(None)), ..Guest::new(guest("probe")) }
}

fn start(scenario: impl Into<Scenario>) -> Running {
    Run::new(&scenario.into(), &Loader::default().cache(cache())).unwrap().start().unwrap()
}

fn signal_when_ready(running: Running, signal: Signal) -> Outcome {
    let control = running.control();
    let outcome = running.wait(|events| {
        if events.iter().any(|event| event.kind == Kind::Ready) {
            control.signal(signal);
        }
    });
    outcome.unwrap()
}

#[test]
fn neither_an_exit_nor_a_signal_ends_the_embedder() {
    assert_eq!(start(probe("exit=3")).wait(|_| {}).unwrap().cause, Cause::Exit { code: 3 });
    assert_eq!(signal_when_ready(start(probe("ready spin")), Signal::Terminate).status, 143);
}

#[cfg(target_os = "linux")]
#[test]
fn the_library_installs_no_handler() {
    start(probe("listen=TERM,INT,QUIT")).wait(|_| {}).unwrap();
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:\t")).unwrap();
    let caught = u64::from_str_radix(caught, 16).unwrap();
    for signal in [Signal::Terminate, Signal::Interrupt, Signal::Quit] {
        assert_eq!(caught >> (signal as u8 - 1) & 1, 0, "{signal}");
    }
}

#[test]
fn dropping_a_run_kills_its_guests() {
    let running = start(probe("spin"));
    let control = running.control();
    drop(running);
    assert_eq!(control.wait_for_end().cause, Cause::Signal { signal: Signal::Kill });
    control.signal(Signal::Terminate);
    assert_eq!(control.wait_for_end().status, 137);
}

#[test]
fn an_observer_that_never_looks_cannot_delay_a_deadline() {
    let running =
        start(Guest { grace: Some("300ms".parse().unwrap()), ..probe("stopping=x churn=999999999") });
    assert!(matches!(running.control().wait_for_end().cause, Cause::Deadline { .. }));
}

#[test]
fn killing_one_guest_leaves_the_others_running() {
    let doomed = Guest {
        name: Some("doomed".into()),
        send: vec!["KILL@ready".parse().unwrap()],
        ..probe("ready spin")
    };
    let running = start(Scenario { guests: vec![probe("spin"), doomed], ..Scenario::default() });
    let (control, mut statuses) = (running.control(), Vec::new());
    let outcome = running.wait(|events| {
        for event in events {
            if let Kind::Ended(ending) = &event.kind {
                statuses.push(ending.status);
                control.signal(Signal::User1);
            }
        }
    });
    assert!(statuses == [137, 138] && statuses.contains(&outcome.unwrap().status), "{statuses:?}");
}

#[test]
fn errors_are_typed() {
    let load = |scenario: Scenario| Run::new(&scenario, &Loader::default()).err();
    assert!(matches!(load(Scenario::default()), Some(Error::Setting(_))));
    let absent = load(Guest::new("absent.wasm").into());
    assert!(matches!(absent, Some(Error::Load(LoadError { problem: Problem::Missing, .. }))));
}
