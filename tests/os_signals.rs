//! Rule 5: winddown as a Unix process.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::Arc;

use rustix::process::Signal;
use winddown::record::{Cause, Kind};

use crate::support::{Live, command, outwait_echoes, run};

const FORWARDED: [(Signal, &str); 6] = [
    (Signal::HUP, "HUP"),
    (Signal::INT, "INT"),
    (Signal::QUIT, "QUIT"),
    (Signal::TERM, "TERM"),
    (Signal::USR1, "USR1"),
    (Signal::USR2, "USR2"),
];

fn ready(command: Command) -> Live {
    // A child inherits an ignored HUP but not a handled one, so this undoes a `nohup cargo test`.
    signal_hook::flag::register(Signal::HUP.as_raw(), Arc::default()).unwrap();
    let mut live = Live::start(command);
    live.await_event(|kind| *kind == Kind::Ready);
    live
}

#[test]
fn real_signals_are_forwarded() {
    let mut live = ready(command(
        "probe listen=HUP,INT,QUIT,TERM,USR1,USR2 ready wait wait wait wait wait wait --grace none",
    ));
    for (signal, name) in FORWARDED {
        live.signal(signal);
        live.await_event(|kind| *kind == Kind::SignalRead { signal: name.parse().unwrap() });
    }
    assert_eq!(live.finish().status(), 0);
}

#[test]
fn winddown_dies_of_the_real_signal_that_killed_its_guest() {
    for (signal, name) in FORWARDED {
        let mut live = ready(command("steps.wat sleep=3600000"));
        live.signal(signal);
        let ran = live.finish();
        assert_eq!((ran.exit.signal(), ran.exit.core_dumped()), (Some(signal.as_raw()), false));
        ran.says(&format!("died of {name}"));
    }
}

#[test]
fn it_does_so_too_when_the_guest_cleans_up_first() {
    let mut live = ready(command("probe listen=INT ready wait die-by=INT"));
    live.signal(Signal::INT);
    assert_eq!(live.finish().exit.signal(), Some(Signal::INT.as_raw()));
}

#[test]
fn a_signal_that_was_not_real_only_sets_the_status() {
    run("probe die-by=INT").expect(130, "");
}

#[test]
fn a_second_ctrl_c_is_kill() {
    let mut live = ready(command("probe listen=INT ready wait sleep=3600000 --grace none"));
    live.signal(Signal::INT);
    assert_eq!(live.line(), "Some(Signal::Interrupt)");
    outwait_echoes();
    live.signal(Signal::INT);
    let ran = live.finish();
    assert_eq!(ran.expect(137, "").ending().cause, Cause::Signal { signal: winddown::Signal::Kill });
}

#[test]
fn a_second_term_is_only_delivered() {
    let mut live = ready(command("probe listen=TERM ready wait wait --grace none"));
    for _ in 0..2 {
        live.signal(Signal::TERM);
        assert_eq!(live.line(), "Some(Signal::Terminate)");
        outwait_echoes();
    }
    live.finish().expect(0, "");
}

#[test]
fn an_interrupt_that_comes_twice_at_once_as_from_timeout_is_one() {
    // A busy machine can pull the two apart, but not every time.
    let drains = || {
        let mut live = ready(command("probe listen=INT ready wait sleep=200"));
        live.signal(Signal::INT);
        assert_eq!(live.line(), "Some(Signal::Interrupt)");
        live.signal(Signal::INT);
        live.finish().status() == 0
    };
    assert!((0..20).any(|_| drains()));
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let inner = command("probe listen=TERM ready wait");
    let mut nohup = Command::new("nohup");
    nohup.arg(inner.get_program()).args(inner.get_args()).arg("--cache-dir").arg(crate::support::cache());
    let mut live = ready(nohup);
    live.signal(Signal::HUP);
    live.signal(Signal::TERM);
    assert_eq!(live.finish().expect(0, "Some(Signal::Terminate)\n").story().matches("signal ").count(), 1);
}

#[test]
fn a_guest_whose_stdout_is_closed_dies_quietly_of_pipe() {
    let adapted = crate::support::adapted_steps();
    for command in
        [command("plain flood"), command("steps.wat flood"), crate::support::command_for(&adapted, "flood")]
    {
        let mut live = Live::start(command);
        live.close_stdout();
        assert_eq!(live.finish().expect(141, "").stderr, "");
    }
}

#[test]
fn a_closed_stderr_does_not_disturb_a_drain() {
    let mut live = ready(command("probe listen=TERM ready wait"));
    live.child.stderr = None;
    live.signal(Signal::TERM);
    live.finish().expect(0, "Some(Signal::Terminate)\n");
}

#[test]
fn a_killed_host_leaves_a_readable_record() {
    let mut live = ready(command("probe task=a ready spin"));
    live.signal(Signal::KILL);
    assert_eq!(live.finish().story(), "started task-started ready");
}
