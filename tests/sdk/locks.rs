//! Lock guards, readiness and the heartbeat, through `guests/fixtures/src/bin/locker.rs`.

use std::time::Duration;

use winddown::record::{Cause, Kind};

use crate::support::{Ran, assert_passes, play, run, written};

/// Simulates a guest that holds `L` for the first second, and a second with these steps.
fn behind_a_holder(steps: &str, settings: &str) -> Ran {
    let args: Vec<_> = steps.split(' ').collect();
    let text = format!(
        "guest = [
            {{ name = 'a', path = LOCKER, args = ['lock=L', 'ready', 'sleep=1000'] }},
            {{ name = 'b', path = LOCKER, args = {args:?}, after = ['a'], {settings} }},
        ]"
    );
    play(&written(&text), "--sim")
}

#[test]
fn a_wait_ends_with_the_lock_or_its_timeout() {
    for (steps, output) in [
        ("lock=L held", "Ok(2)\nSome(true)\n"),
        ("try=L try=M", "Err(TimedOut)\nOk(3)\n"),
        ("timeout=900 lock=L sleep=200 try=L", "Err(TimedOut)\nOk(3)\n"),
        ("timeout=1100 lock=L", "Ok(2)\n"),
        ("timeout=0 lock=M", "Ok(2)\n"),
        ("async=L", "Ok(2)\nOk(())\n"),
        ("timeout=900 async=L", "Err(TimedOut)\n"),
        ("timeout=0 async=M", "Ok(2)\nOk(())\n"),
    ] {
        behind_a_holder(steps, "").expect(0, &format!("Ok(1)\n{output}"));
    }
}

#[test]
fn a_wait_notices_a_stop() {
    assert_passes(
        "send = ['TERM@ready+20ms']
        guest = [
            { name = 'a', path = LOCKER, args = ['lock=L', 'ready', 'sleep=3600000'], expect.status = 143 },
            { name = 'b', path = LOCKER, args = ['listen', 'ready', 'lock=L'], after = ['a'] },
        ]
        expect.order = ['b: Err(Interrupted(Terminate))', 'a signal']",
    );
    behind_a_holder("async=L", "send = ['TERM@10ms']").expect(0, "Ok(1)\nstopped waiting\n");
}

#[test]
fn a_lease_lasts_from_the_grant_or_the_latest_renewal() {
    let ran = behind_a_holder("lease=100 lock=L sleep=90 renew sleep=90 held sleep=20 held renew", "");
    ran.expect(0, "Ok(1)\nOk(2)\nSome(Ok(()))\nSome(true)\nSome(false)\nSome(Err(Expired))\n");
}

#[test]
fn a_guest_that_sleeps_through_its_lease_queues_again() {
    let frozen = "send = ['FREEZE:2s@10ms']";
    behind_a_holder("lease=100 lock=L", frozen).expect(0, "Ok(1)\nOk(3)\n");
    behind_a_holder("lease=100 async=L", frozen).expect(0, "Ok(1)\nOk(3)\nOk(())\n");
}

#[test]
fn renewing_keeps_a_lease_until_the_guest_is_frozen() {
    let line = "locker --sim lease=100 work=5000 async=L";
    run(line).expect(0, "Ok(1)\nOk(())\n");
    let ran = run(&format!("{line} --send FREEZE:200ms@1s"));
    assert!(ran.expect(0, "Ok(1)\nErr(Expired)\n").events.last().unwrap().at < Duration::from_secs(2));
}

#[test]
fn a_guest_that_calls_ready_is_not_ready_before() {
    let ran = run("locker --sim sleep=1000 ready");
    let ready = ran.events.iter().find(|event| event.kind == Kind::Ready).unwrap();
    assert_eq!(ready.at.as_secs(), 1);
}

#[test]
fn a_heartbeat_feeds_the_watchdog() {
    let cause = |step| {
        run(&format!("locker --sim --watchdog 1s ready sleep=900 {step} sleep=900")).ending().cause.clone()
    };
    assert_eq!([cause("heartbeat"), cause("")], [Cause::Exit { code: 0 }, Cause::Watchdog]);
}
