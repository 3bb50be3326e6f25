//! `--restart`, in both worlds.

use std::time::Duration;

use winddown::record::Kind;

use crate::support::{Ran, in_each_world, run};

fn statuses(ran: &Ran) -> Vec<u8> {
    ran.endings().map(|ending| ending.status).collect()
}

#[test]
fn the_policy_decides_which_endings_are_followed() {
    let cases = [
        ("never exit=3", vec![3]),
        ("on-failure exit=0", vec![0]),
        ("on-failure exit=3", vec![3, 3]),
        ("on-failure panic=oops", vec![134, 134]),
        ("on-failure stopping=broken", vec![0, 0]),
        ("always exit=0", vec![0, 0]),
    ];
    for (line, expected) in cases {
        for ran in in_each_world(&format!("probe --max-restarts 1 --restart-delay 1ms --restart {line}")) {
            assert_eq!((statuses(&ran), ran.status()), (expected.clone(), expected[0].into()), "{line}");
        }
    }
}

#[test]
fn the_delay_doubles_to_its_cap_and_a_crash_loop_is_given_up() {
    let flags = "--restart always --restart-delay 5ms --max-restart-delay 30ms --restart-reset 1h";
    for ran in in_each_world(&format!("probe exit=3 {flags}")) {
        assert_eq!(ran.restart_delays_in_milliseconds(), [5, 10, 20, 30, 30]);
        let last = ran.events.last().unwrap();
        assert_eq!((ran.status(), &last.kind), (3, &Kind::CrashLoop { restarts: 5 }));
        assert!(last.at >= Duration::from_millis(95), "{ran:#?}");
    }
}

#[test]
fn a_long_life_resets_the_delay_and_the_count() {
    let flags = "--restart always --restart-delay 50ms --restart-reset 10ms --max-restarts 1";
    for ran in in_each_world(&format!("plain sleep=20 {flags} --send TERM@ready+2s")) {
        let delays = ran.restart_delays_in_milliseconds();
        assert!(delays.len() > 1 && delays.iter().all(|delay| *delay == 50), "{delays:?}");
    }
}

#[test]
fn a_stop_of_the_whole_run_is_not_followed() {
    for signal in ["TERM", "INT", "QUIT"] {
        let line = format!("probe listen={signal} ready wait exit=3 --restart always --send {signal}@ready");
        for ran in in_each_world(&line) {
            assert_eq!(statuses(&ran), [3], "{ran:#?}");
        }
    }
}

#[test]
fn a_kill_is_a_failure_and_is_followed() {
    let line = "probe ready sleep=60000 --restart on-failure --restart-delay 1ms";
    for ran in in_each_world(&format!("{line} --send KILL@ready --send TERM@ready+1s")) {
        assert_eq!((statuses(&ran), ran.status()), (vec![137, 143], 143), "{ran:#?}");
    }
}

#[test]
fn a_stop_during_the_delay_ends_the_run_with_the_last_status() {
    let line = "probe ready exit=3 --restart always --restart-delay 1h --send TERM@ready+1s";
    for ran in in_each_world(line) {
        assert_eq!((statuses(&ran), ran.status()), (vec![3], 3), "{ran:#?}");
    }
}

#[test]
fn a_stop_during_the_wait_says_that_no_restart_follows() {
    let ran = run("probe exit=3 --sim --restart always --restart-delay 1h --send TERM@1s");
    assert_eq!(ran.says("is not restarted").story(), "started ended restarting restart-cancelled");
}

#[test]
fn a_cap_that_is_given_holds_from_the_first_delay() {
    for (cap, expected) in [("--max-restart-delay 10ms", [10, 10]), ("", [60_000, 60_000])] {
        let ran =
            run(format!("probe exit=3 --sim --restart always --max-restarts 2 --restart-delay 1m {cap}")
                .trim());
        assert_eq!(ran.restart_delays_in_milliseconds(), expected);
    }
}
