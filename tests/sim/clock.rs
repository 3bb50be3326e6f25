//! Time, fuel, calls and horizons.

use std::time::Duration;

use winddown::Signal;
use winddown::record::{Cause, Deadline};
use winddown::scenario::{Guest, Restart, Scenario, Span};
use winddown::sim::Plan;

use super::{Played, play, scripted, simulator};
use crate::support::{file, run};

const MICROSECOND: Duration = Duration::from_micros(1);

fn deadline(deadline: Deadline) -> Cause {
    Cause::Deadline { deadline }
}

#[test]
fn a_unit_of_fuel_takes_a_nanosecond_and_a_call_a_microsecond() {
    let simulator = simulator(scripted("plain say=hello spin"));
    for fuel in [1_000_000, 1_000_001, 1_234_567] {
        let played = play(&simulator, &format!("KILL@fuel:{fuel}"));
        let calls = u32::try_from(played.execution.calls).unwrap();
        assert_eq!(played.end().0, Duration::from_nanos(fuel) + MICROSECOND * calls);
    }
}

#[test]
fn the_guest_reads_the_same_clock_as_the_record() {
    let played = play(&simulator(scripted("plain sleep=1500 clock")), "");
    let seen = Duration::from_nanos(played.numbers()[0]);
    assert!((Duration::from_millis(1500)..played.end().0).contains(&seen), "{seen:?}");
    assert!(played.end().0 < Duration::from_millis(1501));
}

#[test]
fn drain_fuel_is_exact_in_a_loop_and_among_calls() {
    for work in ["spin", "tick=0"] {
        for budget in [0, 1, 777, 100_000, 250_001] {
            let guest = scripted(&format!("probe listen=TERM ready {work}"));
            let played = play(&simulator(Guest { drain_fuel: Some(budget), ..guest }), "TERM@ready+1ms");
            let (_, ending) = played.end();
            assert_eq!(ending.cause, deadline(Deadline::Fuel));
            assert_eq!(ending.drain.unwrap().fuel, Some(budget), "{work}");
        }
    }
}

#[test]
fn a_kill_comes_just_before_the_call_that_it_names() {
    let simulator = simulator(scripted("plain say=a sleep=5 say=b random say=c"));
    let whole = play(&simulator, "");
    let mut before = (Duration::ZERO, String::new());
    for call in 1..=whole.execution.calls {
        let played = play(&simulator, &format!("KILL@call:{call}"));
        let (at, stdout) = (played.end().0, played.stdout());
        assert_eq!((played.status(), played.execution.calls), (137, call));
        assert!(at >= before.0 + MICROSECOND * u32::from(call > 1), "call {call}");
        assert!(stdout.starts_with(&before.1) && whole.stdout().starts_with(&stdout), "call {call}");
        assert!(stdout.lines().count() <= before.1.lines().count() + usize::from(call > 1), "call {call}");
        before = (at, stdout);
    }
    assert_eq!(play(&simulator, &format!("KILL@call:{}", whole.execution.calls + 1)).events, whole.events);
}

#[test]
fn calls_add_up_over_lives() {
    let guest = Guest { restart: Some(Restart::Always), ..scripted("plain say=a") };
    let each = play(&simulator(scripted("plain say=a")), "").execution.calls;
    let played = play(&simulator(guest), &format!("TERM@call:{}", 2 * each + 1));
    assert_eq!((played.stdout().as_str(), played.end().1.life), ("a\na\n", 3));
    assert_eq!(played.end().1.cause, Cause::Signal { signal: Signal::Terminate });
}

#[test]
fn a_drain_of_an_hour_ends_at_its_deadline() {
    let ran = run("probe --sim listen=TERM ready sleep=7200000 --send TERM@1s --grace 1h");
    assert_eq!((ran.status(), &ran.ending().cause), (137, &deadline(Deadline::Grace)));
    assert_eq!(ran.events.last().unwrap().at, Duration::from_secs(3601));
}

#[test]
fn a_wait_that_nothing_can_end_is_reported_at_once() {
    let ran = run("probe --sim listen=TERM wait");
    assert_eq!((ran.status(), &ran.ending().cause), (137, &deadline(Deadline::Stuck)));
    assert!(ran.events.last().unwrap().at < Duration::from_millis(1), "{ran:#?}");
}

#[test]
fn the_horizon_ends_a_run_in_time_or_in_fuel() {
    let lasting = |line| Scenario::from(Guest { restart: Some(Restart::Always), ..scripted(line) });
    let hour = Duration::from_secs(3600);
    let played = play(&simulator(Scenario { horizon: Span(hour), ..lasting("plain tick=60000") }), "");
    assert_eq!((played.end().0, &played.end().1.cause), (hour, &deadline(Deadline::Horizon)));
    assert_eq!(played.stdout().lines().count(), 60);

    for line in ["plain spin", "plain tick=0"] {
        let played = play(&simulator(Scenario { horizon_fuel: 2_000_000, ..lasting(line) }), "");
        assert_eq!((played.end().1.life, &played.end().1.cause), (1, &deadline(Deadline::Horizon)));
        assert!(played.end().0 <= Duration::from_micros(2200), "{line}: {:?}", played.end().0);
    }
}

#[test]
fn each_life_has_fresh_randomness_a_later_clock_and_the_same_stdin() {
    let stdin = file("7\n");
    let simulator = simulator(Guest {
        stdin: Some(stdin.to_path_buf()),
        restart: Some(Restart::Always),
        restart_delay: Some(Span(Duration::from_secs(2))),
        max_restarts: Some(1),
        ..scripted("plain cat random clock date")
    });
    let numbers = play(&simulator, "").numbers();
    let [[input, random, clock, date], second] = numbers.as_chunks().0 else { panic!("{numbers:?}") };
    assert_eq!((*input, second[0]), (7, 7));
    assert!(
        second[1] != *random && second[2] > clock + 2_000_000_000 && second[3] == date + 2,
        "{numbers:?}"
    );

    let reseeded = Played::new(&simulator, &Plan::default().seed(1)).numbers();
    assert!(reseeded[1] != *random && reseeded[3] != *date, "{reseeded:?}");
}
