//! Guests that spin, dawdle or flood, and campaigns that are stopped.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering;
use std::time::Duration;

use winddown::fuzz::{self, Kind, Options, Phase, Report};
use winddown::record;
use winddown::scenario::Scenario;

use super::{PLENTY, campaign, kinds, loader, scenario};

/// The report, and how many suspected hangs had to be confirmed.
fn confirming(scenario: &Scenario) -> (Report, u32) {
    let mut confirmations = 0;
    let report = fuzz::watch(scenario, &loader(), &Options::executions(PLENTY), |progress| {
        confirmations += u32::from(progress.phase == Phase::Confirming(Kind::Hang));
        ControlFlow::Continue(())
    });
    (report.unwrap(), confirmations)
}

fn spinning(grace: &str) -> Scenario {
    let mut scenario = scenario("probe listen=TERM,INT say=a wait spin", "signal");
    scenario.guests[0].grace = Some(grace.parse().unwrap());
    scenario
}

#[test]
fn a_spin_in_cleanup_is_confirmed_once_at_its_real_deadline() {
    let (report, confirmations) = confirming(&spinning("300ms"));
    assert_eq!((kinds(&report), confirmations), (vec![Kind::Hang], 1), "{report}");
    let drained = report.findings[0].events.iter().find_map(|event| match &event.kind {
        record::Kind::Ended(ending) => ending.drain,
        _ => None,
    });
    assert_eq!(drained.unwrap().time, Duration::from_millis(300));
}

#[test]
fn a_long_drain_that_ends_in_time_is_suspected_and_cleared() {
    let (report, confirmations) = confirming(&scenario("probe listen=TERM wait compute=30000000", "signal"));
    assert!(report.passed() && report.complete && confirmations > 0, "{confirmations}: {report}");
}

#[test]
fn time_runs_out_even_during_the_baseline() {
    let mut endless = scenario("plain spin", "");
    endless.horizon_fuel = u64::MAX / 4;
    let report =
        fuzz::run(&endless, &loader(), &Options { time: Some(Duration::ZERO), ..Options::default() })
            .unwrap();
    assert!(!report.passed() && report.gaps[0].what.contains("nothing was tested"), "{report}");
}

#[test]
fn an_interrupt_ends_a_confirmation_and_tells_of_the_suspect() {
    let options = Options::executions(PLENTY);
    let report = fuzz::watch(&spinning("1h"), &loader(), &options, |progress| {
        options.interrupt.store(matches!(progress.phase, Phase::Confirming(_)), Ordering::Relaxed);
        ControlFlow::Continue(())
    });
    let report = report.unwrap();
    assert!(!report.passed() && report.gaps[0].what.contains("confirm a suspected hang"), "{report}");
}

#[test]
fn an_interrupt_is_a_pass_only_once_every_single_fault_was_tried() {
    let mut sound = scenario("probe listen=TERM,INT next next", "signal");
    sound.fuzz.depth = 3;
    for (phase, passes) in [(Phase::SingleFaults, false), (Phase::Combinations, true)] {
        let options = Options::executions(PLENTY);
        let report = fuzz::watch(&sound, &loader(), &options, |progress| {
            options.interrupt.fetch_or(progress.phase == phase, Ordering::Relaxed);
            ControlFlow::Continue(())
        });
        let report = report.unwrap();
        assert_eq!((report.passed(), report.exhausted), (passes, false), "{report}");
    }
}

#[test]
fn a_guest_that_never_goes_quiet_is_closed() {
    let report = campaign(&scenario("plain tick=60000", "kill"));
    assert!(report.passed() && report.to_string().contains("never goes quiet"), "{report}");
}

#[test]
fn a_guest_that_never_even_waits_is_closed_as_soon() {
    let mut flood = scenario("plain flood", "kill");
    flood.horizon_fuel = 50_000_000;
    let report = campaign(&flood);
    assert!(report.complete && (1_000..2_000).contains(&report.points), "{report}");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_found() {
    use std::process::Stdio;

    use rustix::process::{Pid, Signal, kill_process};

    let project = super::Project::new();
    let line = format!(
        "fuzz --time 1h --depth 8 --jobs 1 --json --dir data::. plain read=a write=a{}",
        " append=log".repeat(40)
    );
    let mut child = project.command(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    while !project.path("findings").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();

    let ran = super::Ran::unrecorded(child.wait_with_output().unwrap());
    let json: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.status(), &json["complete"]), (1, &false.into()), "{ran:#?}");
    assert_eq!(project.run(&format!("replay {}", json["findings"][0]["file"].as_str().unwrap())).status(), 1);
}
