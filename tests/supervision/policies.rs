//! Each `--policy`, by what it does to a simulated guest.

use winddown::Signal;
use winddown::record::Kind;

use crate::support::{Ran, play, run, written};

const HANGS: &str = "listen=TERM,INT,QUIT ready wait extend=600000 sleep=36000000";

/// The signal that `STOP` became, and the milliseconds from it to the kill.
fn stop(ran: &Ran) -> (Signal, u128) {
    let signal = ran.events.iter().find_map(|event| match event.kind {
        Kind::Signal { signal, .. } => Some(signal),
        _ => None,
    });
    (signal.unwrap(), ran.ending().drain.unwrap().time.as_millis())
}

/// The delays between lives that fail after this many milliseconds, and whether they were given up within the hour.
fn restarts(life: u64, flags: &str) -> (Vec<u128>, bool) {
    let ran = run(&format!("steps.wat sleep={life} exit=1 --sim --send STOP@1h --policy {flags}"));
    (ran.restart_delays_in_milliseconds(), ran.story().ends_with("crash-loop"))
}

#[test]
fn each_has_its_signal_and_its_grace_and_only_systemd_extends() {
    let cases = [
        ("docker", Signal::Terminate, 10_000),
        ("kubernetes", Signal::Terminate, 30_000),
        ("systemd", Signal::Terminate, 90_000 + 600_000),
        ("lambda", Signal::Terminate, 2_000),
        ("pm2", Signal::Interrupt, 1_600),
    ];
    for (policy, signal, grace) in cases {
        let ran = run(&format!("probe {HANGS} --sim --send STOP@ready --policy {policy}"));
        assert_eq!((stop(&ran), ran.endings().count()), ((signal, grace), 1), "{policy}");
    }
}

#[test]
fn some_restart_only_when_asked() {
    for policy in ["docker", "systemd", "lambda"] {
        assert_eq!(restarts(0, policy), (vec![], false));
    }
}

#[test]
fn docker_and_kubernetes_back_off_without_end_and_reset_after_a_long_life() {
    let docker = [100, 200, 400, 800, 1600, 3200, 6400, 12_800, 25_600, 51_200, 60_000, 60_000];
    let kubernetes = [10_000, 20_000, 40_000, 80_000, 160_000, 300_000, 300_000];
    for (flags, delays, reset) in
        [("docker --restart always", &docker[..], 10_000), ("kubernetes", &kubernetes, 600_000)]
    {
        let (short, given_up) = restarts(0, flags);
        assert!(short.starts_with(delays) && !given_up, "{short:?}");
        assert_eq!(restarts(reset - 10, flags).0[..3], delays[..3]);
        assert_eq!(restarts(reset, flags).0[..3], [delays[0]; 3]);
    }
}

#[test]
fn systemd_allows_five_starts_in_ten_seconds() {
    assert_eq!(restarts(1890, "systemd --restart always"), (vec![100; 4], true));
    let ran = run("steps.wat sleep=1910 --sim --send STOP@1m --policy systemd --restart always");
    assert_eq!(ran.restart_delays_in_milliseconds(), [100; 29]);
}

#[test]
fn pm2_restarts_at_once_until_sixteen_lives_were_short() {
    assert_eq!(restarts(990, "pm2"), (vec![0; 15], true));
    let ran = run("steps.wat sleep=1001 --sim --send STOP@1m --policy pm2");
    assert_eq!(ran.restart_delays_in_milliseconds(), [0; 59]);
}

#[test]
fn a_setting_beats_the_policy_beside_it_and_a_flag_beats_the_file() {
    let args: Vec<_> = HANGS.split(' ').collect();
    let top =
        written(&format!("guest = [{{ path = PROBE, args = {args:?}, policy = 'pm2', grace = '7s' }}]"));
    let cases = [
        ("", (Signal::Interrupt, 7_000)),
        ("--stop-signal QUIT", (Signal::Quit, 7_000)),
        ("--policy lambda", (Signal::Terminate, 2_000)),
        ("--grace 3s --policy lambda", (Signal::Terminate, 3_000)),
        ("--policy systemd --max-grace 2m", (Signal::Terminate, 120_000)),
    ];
    for (flags, expected) in cases {
        assert_eq!(stop(&play(&top, &format!("--sim --send STOP@ready {flags}"))), expected, "{flags}");
    }
}

#[cfg(unix)]
#[test]
fn a_real_term_becomes_the_stop_signal() {
    use crate::support::{Live, command};

    let mut live = Live::start(command("probe listen=TERM,INT ready wait --policy pm2 --grace none"));
    live.await_event(|kind| *kind == Kind::Ready);
    live.signal(rustix::process::Signal::TERM);
    assert_eq!(live.finish().expect(0, "Some(Signal::Interrupt)\n").endings().count(), 1);
}
