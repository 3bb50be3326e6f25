//! The lifecycle rules, as far as they hold in every world.

use std::time::Duration;

use winddown::Signal;
use winddown::record::{Cause, Deadline, Kind};

use crate::support::{in_each_world, run};

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_drain_finishes_the_work_in_hand() {
    let ran = run("drain --send TERM@ready+50ms");
    assert_eq!(ran.status(), 0, "{ran:#?}");
    assert!(ran.stdout.ends_with("none lost\n") && ran.stderr.contains("is draining"), "{ran:#?}");
    assert_eq!((&ran.ending().cause, ran.ending().lost_count), (&Cause::Exit { code: 0 }, 0));
}

#[test]
fn a_signal_that_no_listener_asked_for_ends_the_guest() {
    for (name, status) in
        [("HUP", 129), ("INT", 130), ("QUIT", 131), ("KILL", 137), ("USR1", 138), ("TERM", 143)]
    {
        for ran in in_each_world(&format!("probe listen=USR2 ready spin --send {name}@ready")) {
            assert_eq!(ran.expect(status, "").story(), "started ready signal ended");
            assert_eq!(ran.ending().cause, Cause::Signal { signal: name.parse().unwrap() });
        }
    }
}

#[test]
fn an_unheard_signal_cuts_a_drain_short() {
    for ran in in_each_world("probe listen=TERM ready spin --grace none --send TERM@ready --send INT@ready") {
        assert_eq!(ran.expect(130, "").story(), "started ready signal draining signal ended");
    }
}

#[test]
fn a_signal_has_many_spellings() {
    let sends = "--send SIGTERM@ready --send term@ready --send 15@ready";
    for ran in in_each_world(&format!("probe listen=TERM ready wait wait wait {sends}")) {
        ran.expect(0, &"Some(Signal::Terminate)\n".repeat(3));
    }
}

#[test]
fn only_stop_signals_start_a_drain() {
    for (names, drains) in [(["TERM", "INT", "QUIT"], true), (["HUP", "USR1", "USR2"], false)] {
        for name in names {
            for ran in in_each_world(&format!("probe listen={name} ready wait remaining --send {name}@ready"))
            {
                assert!(ran.has(&Kind::SignalRead { signal: name.parse().unwrap() }), "{ran:#?}");
                assert_eq!((ran.status(), ran.ending().drain.is_some()), (0, drains), "{name}");
                assert_eq!(ran.stdout.ends_with("\nNone\n"), !drains, "{ran:#?}");
            }
        }
    }
}

#[test]
fn each_listener_gets_its_own_copies_in_order() {
    let script = "listen=HUP,USR1 listen=USR1 next ready wait next unlisten next next next";
    for ran in in_each_world(&format!("probe {script} --send HUP@ready --send USR1@ready")) {
        ran.expect(0, "None\nSome(Signal::User1)\nNone\nSome(Signal::Hangup)\nSome(Signal::User1)\nNone\n");
    }
}

#[test]
fn a_dropped_listener_no_longer_protects_the_guest() {
    for ran in in_each_world("probe listen=TERM unlisten ready spin --send TERM@ready") {
        ran.expect(143, "");
    }
}

#[test]
fn dropping_a_listener_discards_its_signals_and_not_the_deadline() {
    let script = "listen=TERM listen=USR1 ready wait unlisten unlisten spin";
    let flags = "--send TERM@ready --send USR1@ready --grace none --drain-fuel 5000000";
    for ran in in_each_world(&format!("probe {script} {flags}")) {
        assert!(ran.has(&Kind::SignalsDiscarded { signals: vec![Signal::Terminate] }), "{ran:#?}");
        assert_eq!(ran.ending().cause, Cause::Deadline { deadline: Deadline::Fuel });
    }
}

#[test]
fn later_signals_do_not_move_the_deadline() {
    let script = "listen=TERM,INT ready wait wait remaining";
    for ran in in_each_world(&format!("probe {script} --grace 1h --send TERM@ready --send INT@ready+50ms")) {
        assert_eq!((ran.status(), ran.story().matches("draining").count()), (0, 1), "{ran:#?}");
        let sent: Vec<_> =
            ran.events.iter().filter(|event| matches!(event.kind, Kind::Signal { .. })).collect();
        assert!(last_time_printed(&ran.stdout) <= HOUR - (sent[1].at - sent[0].at), "{ran:#?}");
    }
}

/// The nanoseconds that a `remaining` or `extend` step printed.
fn last_time_printed(stdout: &str) -> Duration {
    let mut numbers = stdout.lines().last().unwrap().split(|character: char| !character.is_ascii_digit());
    Duration::from_nanos(numbers.find_map(|number| number.parse().ok()).unwrap())
}

#[test]
fn the_kill_never_comes_before_the_deadline() {
    for ran in in_each_world("probe listen=TERM ready spin --send TERM@ready --grace 80ms") {
        ran.expect(137, "").says("was killed at its deadline").says("It has not read TERM.");
        assert!(ran.ending().drain.unwrap().time >= Duration::from_millis(80), "{ran:#?}");
    }
}

#[test]
fn extending_is_capped_by_max_grace() {
    for ran in
        in_each_world("probe stopping=x extend=1800000 extend=99999999 extend=1 --grace 1h --max-grace 2h")
    {
        assert_eq!(ran.story(), "started stopping draining extended extended ended");
        assert!(
            ran.has(&Kind::Extended { grace: HOUR * 3 / 2 }) && ran.has(&Kind::Extended { grace: HOUR * 2 })
        );
        assert!((HOUR * 3 / 2..=HOUR * 2).contains(&last_time_printed(&ran.stdout)), "{ran:#?}");
    }
}

#[test]
fn an_extended_drain_is_killed_at_its_new_deadline() {
    for ran in in_each_world("probe stopping=x extend=300 sleep=3600000 --grace 1s --max-grace 1h") {
        assert_eq!(ran.status(), 137);
        assert!(ran.ending().drain.unwrap().time >= Duration::from_millis(1300), "{ran:#?}");
    }
}

#[test]
fn extending_needs_a_drain_and_a_max_grace() {
    for line in ["probe extend=1000 --max-grace 1h", "probe stopping=x extend=1000"] {
        for ran in in_each_world(line) {
            assert!(ran.status() == 0 && !ran.story().contains("extended"), "{ran:#?}");
        }
    }
}

#[test]
fn stopping_starts_the_drain_from_inside() {
    for ran in in_each_world("probe stopping=disk-full spin --grace 20ms") {
        assert_eq!(
            ran.expect(137, "").says("after a fault: disk-full").story(),
            "started stopping draining ended"
        );
    }
    for ran in in_each_world("probe stopping=disk-full") {
        assert!(ran.expect(0, "").ending().failed);
    }
}

#[test]
fn a_failure_during_a_clean_drain_is_a_failure() {
    for (step, status) in [("exit=3", 3), ("panic=late", 134), ("die-by=TERM", 143)] {
        for ran in in_each_world(&format!("probe listen=TERM ready wait {step} --send TERM@ready")) {
            let ending = ran.expect(status, "Some(Signal::Terminate)\n").ending();
            assert!(ending.failed && ending.drain.is_some(), "{ending:#?}");
        }
    }
}

#[test]
fn a_fuel_trigger_reaches_a_guest_that_only_computes() {
    for guest in ["plain", "steps.wat"] {
        for ran in in_each_world(&format!("{guest} say=early spin --send KILL@fuel:5000000")) {
            ran.expect(137, "early\n");
        }
        for ran in in_each_world(&format!("{guest} say=done --send KILL@fuel:5000000")) {
            ran.expect(0, "done\n");
        }
    }
}

#[test]
fn drain_fuel_is_held_to_within_one_slice() {
    for ran in in_each_world("probe compute=1000000 stopping=x spin --grace none --drain-fuel 200000") {
        let ending = ran.expect(137, "").says("fuel deadline").ending();
        assert!((200_000..=211_000).contains(&ending.drain.unwrap().fuel.unwrap()), "{ending:#?}");
    }
}

#[test]
fn whichever_budget_ends_first_kills() {
    for ran in in_each_world("probe stopping=x sleep=3600000 --grace 20ms --drain-fuel 1000000000") {
        assert_eq!(ran.ending().cause, Cause::Deadline { deadline: Deadline::Grace });
    }
    for ran in in_each_world("probe stopping=x spin --grace 1h --drain-fuel 1000") {
        assert_eq!(ran.ending().cause, Cause::Deadline { deadline: Deadline::Fuel });
    }
}

#[test]
fn a_guest_that_imports_ready_is_ready_only_when_it_says_so() {
    for ran in in_each_world("probe sleep=1 task=a finish ready ready") {
        assert_eq!(ran.story(), "started task-started task-finished ready ended");
    }
}

#[test]
fn any_other_guest_is_ready_when_it_first_listens_or_waits() {
    for line in ["plain sleep=3600000", "steps.wat sleep=3600000", "plain busy-accept=127.0.0.1:0"] {
        for ran in in_each_world(&format!("{line} --allow-net loopback --send TERM@ready")) {
            assert_eq!((ran.status(), &*ran.story()), (143, "started ready signal ended"), "{line}");
        }
    }
    for line in ["plain say=hello", "steps.wat say=hello"] {
        for ran in in_each_world(&format!("{line} --send TERM@ready")) {
            assert_eq!(ran.expect(0, "hello\n").story(), "started ended");
        }
    }
}

#[test]
fn tasks_that_are_dropped_or_killed_are_lost() {
    let script = "task=done finish task=dropped drop task=killed activity=helper ready spin";
    for ran in in_each_world(&format!("probe {script} --send KILL@ready")) {
        let ending = ran.says(r#"It lost 2 tasks: "dropped", "killed""#).ending();
        assert_eq!((&ending.lost, ending.lost_count), (&vec!["dropped".into(), "killed".into()], 2));
    }
}

#[test]
fn checks_are_recorded_once_and_do_not_stop_the_guest() {
    for ran in in_each_world("probe always=true always=false always=false sometimes=true say=on") {
        assert_eq!(ran.expect(0, "on\n").says("failed the check").story(), "started check check ended");
    }
}
