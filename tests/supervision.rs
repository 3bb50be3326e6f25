//! The order of starts and stops, the start timeout and the watchdog.

mod policies;

use std::time::Duration;

use winddown::record::{Cause, Deadline};

use crate::support::{assert_passes, assert_refused, in_each_world, play, playing, run, written};

/// Takes a while to start, and again to stop.
const SERVICE: &str = r#"path = PROBE, args = ["listen=TERM", "sleep=20", "ready", "wait", "sleep=20"]"#;

#[test]
fn guests_start_by_readiness_and_stop_in_reverse() {
    assert_passes(&format!(
        r#"send = ["TERM@ready"]
        guest = [
            {{ name = "web", after = ["cache", "db"], {SERVICE} }},
            {{ name = "db", {SERVICE} }},
            {{ name = "cache", after = ["db"], {SERVICE} }},
        ]
        expect.order = [
            "db ready", "cache started", "cache ready", "web started", "web ready",
            "web signal", "web ended", "cache signal", "cache ended", "db signal", "db ended",
        ]"#
    ));
}

#[test]
fn a_step_that_exits_cleanly_lets_the_rest_start_and_still_orders_their_stop() {
    for restart in ["never", "always"] {
        assert_passes(&format!(
            r#"send = ["TERM@ready"]
            guest = [
                {{ name = "db", {SERVICE} }},
                {{ name = "step", after = ["db"], path = PROBE, restart = "{restart}", restart-delay = "1h" }},
                {{ name = "web", after = ["step"], {SERVICE} }},
            ]
            expect.order = ["db ready", "step ended", "web started", "web ended", "db signal"]"#
        ));
    }
}

#[test]
fn a_failure_before_readiness_cancels_all_that_come_after() {
    assert_passes(
        r#"guest = [
            { name = "web", after = ["db", "cache"], path = PROBE, expect.lives = 0 },
            { name = "cache", after = ["db"], path = PROBE, expect.lives = 0 },
            { name = "proxy", after = ["web"], path = PROBE, expect.lives = 0 },
            { name = "apart", path = PROBE, expect.status = 0 },
            { name = "db", path = PROBE, args = ["exit=3"], restart = "on-failure", max-restarts = 1 },
        ]
        expect.status = 3
        expect.order = ["db started 2", "db crash-loop", "web not-started db", "proxy not-started web"]"#,
    );
}

#[test]
fn a_dependency_may_become_ready_in_a_later_life() {
    let top = written(
        r#"guest = [
            { name = "db", path = PROBE, args = ["sleep=50", "ready"], send = ["KILL@10ms"], restart = "on-failure" },
            { name = "web", after = ["db"], path = PROBE, args = ["say=up"] },
        ]"#,
    );
    let ran = play(&top, "--sim");
    assert!(
        ran.expect(0, "up\n").story().starts_with("started signal ended restarting started ready started")
    );
}

#[test]
fn a_stop_during_start_up_starts_nothing_more() {
    assert_passes(
        r#"send = ["TERM@50ms"]
        guest = [
            { name = "db", path = PROBE, args = ["sleep=3600000", "ready"], restart = "always", expect.lives = 1 },
            { name = "web", after = ["db"], path = PROBE, expect.lives = 0 },
        ]
        expect.status = 143"#,
    );
}

#[test]
fn a_dependent_that_hangs_holds_up_the_stop_only_until_its_deadline() {
    assert_passes(&format!(
        r#"send = ["STOP@ready"]
        guest = [
            {{ name = "db", {SERVICE}, expect.status = 0 }},
            {{ name = "web", after = ["db"], path = PROBE, args = ["listen=TERM", "ready", "spin"], grace = "5ms" }},
        ]
        expect = {{ status = 137, order = ["web ended deadline", "db signal TERM"] }}"#
    ));
}

#[test]
fn circles_and_unknown_names_are_refused() {
    let cases = [
        (["[]", "['b']", "[]"], ["`b` can never start", "circle"]),
        (["['b']", "['c']", "['a']"], ["`a` can never start", "circle"]),
        (["[]", "['aa']", "[]"], ["no guest is called `aa`", "`a`"]),
    ];
    for (links, words) in cases {
        let table = |(name, after)| format!("[[guest]]\npath = PROBE\nname = '{name}'\nafter = {after}\n");
        let top = written(&["a", "b", "c"].into_iter().zip(links).map(table).collect::<String>());
        assert_refused(&mut playing(&top, ""), &words);
    }
}

#[test]
fn a_life_that_is_not_ready_in_time_is_killed_and_restarted() {
    let flags = "--start-timeout 20ms --restart on-failure --max-restarts 1 --restart-delay 1ms";
    for ran in ["spin", "sleep=3600000"]
        .iter()
        .flat_map(|step| in_each_world(&format!("probe {step} {flags}")).collect::<Vec<_>>())
    {
        let causes: Vec<_> =
            ran.expect(137, "").says("not ready in time").endings().map(|ending| &ending.cause).collect();
        assert_eq!(causes, [&Cause::Deadline { deadline: Deadline::Start }; 2]);
    }
}

#[test]
fn readiness_or_a_drain_ends_the_start_timeout() {
    for line in ["sleep=999 ready sleep=5000", "listen=TERM sleep=5000 --send TERM@10ms"] {
        run(&format!("probe --sim --start-timeout 1s {line}")).expect(0, "");
    }
}

#[test]
fn the_watchdog_kills_a_guest_whose_heartbeat_stops() {
    for step in ["spin", "sleep=3600000"] {
        for ran in in_each_world(&format!("probe ready heartbeat {step} --watchdog 20ms")) {
            assert_eq!(ran.expect(137, "").says("heartbeat had stopped").ending().cause, Cause::Watchdog);
        }
    }
}

#[test]
fn the_watchdog_counts_from_readiness_and_then_from_each_heartbeat() {
    let ran =
        run("probe --sim --watchdog 1s sleep=5000 ready sleep=900 heartbeat sleep=900 heartbeat sleep=9000");
    let end = ran.expect(137, "").events.last().unwrap().at;
    assert!(end.abs_diff(Duration::from_millis(7800)) < Duration::from_millis(5), "{end:?}");
}

#[test]
fn a_drain_ends_the_watch() {
    run("probe --sim --watchdog 1s listen=TERM ready sleep=5000 --send TERM@10ms").expect(0, "");
}
