//! Where each oracle draws its line: a guest on one side of it, and its near twin on the other.

use winddown::fuzz::Kind::{
    self, CannotRestart, Check, FalseSuccess, Hang, Leftover, LostWork, NotDurable, TornFile, Trap,
};
use winddown::scenario::Scenario;

use super::{Project, TORN, campaign, kinds, scenario};
use crate::support::guest;

const VANISHES: &str = "plain read=data/a remove=data/a write=data/a";

#[track_caller]
fn assert_finds(scenario: &Scenario, expected: &[Kind]) {
    let report = campaign(scenario);
    assert!(report.complete && kinds(&report) == expected, "{:?}: {report}", scenario.guests[0].args);
}

#[test]
fn a_torn_file_that_stops_a_restart_is_one_finding() {
    let report = campaign(&scenario(VANISHES, "kill"));
    assert_eq!(kinds(&report), [TornFile], "{report}");
    assert!(report.findings[0].message.contains("has vanished. A restart with no fault ends"), "{report}");
}

#[test]
fn an_allowed_torn_file_does_not_hide_a_failed_restart_from_a_campaign_or_a_replay() {
    let project = Project::new();
    let (ran, json) = project.fuzz(&format!("{VANISHES} --faults kill --allow torn-file"));
    assert_eq!((ran.status(), &json["findings"][0]["kind"]), (1, &CannotRestart.to_string().into()));
    let replayed = project.run(&format!("replay {}", json["findings"][0]["file"].as_str().unwrap()));
    assert!(replayed.status() == 1 && replayed.stdout.contains("cannot-restart: "), "{replayed:#?}");
}

#[test]
fn a_file_that_is_never_read_or_is_appended_to_or_is_a_lock_is_not_torn() {
    let mut torn = scenario(TORN, "kill");
    assert_finds(&torn, &[TornFile]);
    torn.fuzz.lock = vec!["data/a".into()];
    assert_finds(&torn, &[]);
    assert_finds(&scenario("plain write=data/a", "kill"), &[]);
    assert_finds(&scenario("plain read=data/a append=data/a", "kill,power"), &[]);
}

#[test]
fn work_is_lost_only_to_a_signal_and_only_if_the_baseline_keeps_it() {
    let worker = "probe task=job sleep=5 finish";
    assert_finds(&scenario(worker, "signal"), &[LostWork]);
    assert_finds(&scenario(worker, "kill,power"), &[]);
    assert_finds(&scenario("probe task=job drop sleep=1", "signal"), &[]);
}

#[test]
fn lost_work_is_a_false_success_only_with_status_0() {
    let quits = |code| scenario(&format!("probe listen=TERM,INT task=job next exit={code}"), "signal");
    assert_finds(&quits(0), &[FalseSuccess, LostWork]);
    assert_finds(&quits(3), &[LostWork]);
}

#[test]
fn failing_loudly_after_an_injected_error_is_right() {
    assert_finds(&scenario("plain write=data/b", "io"), &[]);
    assert_finds(&scenario("probe listen=TERM,INT allocate=8 next", "memory"), &[]);
    assert_finds(&scenario("probe panic=unprovoked", "memory"), &[Trap]);
}

#[test]
fn only_a_guest_that_ever_listens_has_to_clean_up() {
    assert_finds(&scenario("plain write=data/t remove=data/t", "signal"), &[]);
    assert_finds(&scenario("probe write=data/t remove=data/t listen=INT", "signal"), &[Leftover]);
}

#[test]
fn a_file_whose_removal_was_made_to_fail_is_no_leftover() {
    let mut tidy = scenario("probe listen=TERM,INT write=data/t next remove=data/t", "signal,io");
    tidy.fuzz.depth = 2;
    assert_finds(&tidy, &[]);
}

#[test]
fn a_drain_hangs_only_past_its_grace() {
    let drains = |milliseconds| scenario(&format!("probe listen=TERM wait sleep={milliseconds}"), "signal");
    assert_finds(&drains(9_900), &[]);
    assert_finds(&drains(10_100), &[Hang]);
}

#[test]
fn data_has_to_be_durable_only_once_success_is_reported() {
    let promises = |script| {
        let mut scenario = scenario(script, "power");
        (scenario.fuzz.durable, scenario.fuzz.success_line) = (vec!["data".into()], Some("saved".into()));
        scenario
    };
    assert_finds(&promises("probe write=data/b say=saved exit=1"), &[NotDurable]);
    assert_finds(&promises("probe write=data/b say=working exit=1"), &[]);
    assert_finds(&promises("probe write=data/b say=working exit=0"), &[NotDurable]);
    assert_finds(&scenario("probe write=data/b say=saved", "power"), &[]);
}

#[test]
fn a_verifier_fails_by_a_false_check_or_by_never_finishing() {
    for (step, expected) in [("always=true", &[][..]), ("always=false", &[Check]), ("tick=60000", &[Check])] {
        let mut scenario = scenario("plain say=a", "kill");
        (scenario.fuzz.verify, scenario.fuzz.verify_args) = (Some(guest("probe")), vec![step.into()]);
        assert_finds(&scenario, expected);
    }
}
