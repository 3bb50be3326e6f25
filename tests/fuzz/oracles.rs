//! Where each oracle draws its line: a guest on one side of it, and its near twin on the other.

use winddown::fuzz::Kind::{
    self, CannotRestart, Check, FalseSuccess, Hang, Leftover, LostWork, NotDurable, TornFile, Trap,
};
use winddown::scenario::{Guest, Scenario};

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
fn retiring_a_generation_or_rotating_a_log_tears_and_loses_nothing() {
    for pattern in ["generations", "rotated-log"] {
        let mut scenario = scenario(&format!("plain pattern={pattern}"), "kill,power");
        scenario.fuzz.depth = 2;
        assert_finds(&scenario, &[]);
    }
}

#[test]
fn files_are_followed_when_their_folder_is_renamed() {
    let mut unsynced = scenario("plain pattern=unsynced-folder", "kill,power");
    assert_finds(&unsynced, &[TornFile]);
    (unsynced.fuzz.durable, unsynced.fuzz.depth) = (vec!["data".into()], 2);
    assert!(kinds(&campaign(&unsynced)).contains(&NotDurable));
    unsynced.guests[0].args = vec!["pattern=staged-folder".into()];
    assert_finds(&unsynced, &[]);
}

#[test]
fn a_removal_has_to_be_durable_only_if_its_own_path_is_named() {
    for (steps, durable, expected) in
        [("", "data/a", &[NotDurable][..]), (" sync=data", "data/a", &[]), ("", "data", &[])]
    {
        let mut scenario =
            scenario(&format!("plain append=data/a sync=data/a remove=data/a{steps}"), "power");
        scenario.fuzz.durable = vec![durable.into()];
        assert_finds(&scenario, expected);
    }
}

#[test]
fn a_setting_that_had_nothing_to_judge_is_noted() {
    let project = Project::new();
    for (line, note) in [
        ("write=data/b sync=data/b --durable data/c", "nothing is written at data/c, so `durable`"),
        ("say=a --lock data/c", "nothing is written at data/c, so `lock`"),
        ("write=data/c --lock data/c", "no rival"),
        ("write=data/b --durable data --faults kill", "Add power to --faults"),
        ("say=saved write=data/b sync=data/b --durable data", "writes data/b after its last reply or line"),
        ("write=data/b say=OK --durable data --success-line ok", "reports success with \"ok\""),
        ("sleep=1 sleep=5000 --watchdog 1s", "the guest ends with status 137"),
        ("say=a --dump typo", "the guest ends with status 1. It said: typo failed"),
    ] {
        project.fuzz(&format!("plain {line}")).0.says(note);
    }
    let (_, json) = project.fuzz("probe listen=TERM,INT write=data/b sync=data/b say=saved --durable data/b");
    assert_eq!(json["gaps"], serde_json::json!([]));
}

#[test]
fn each_of_two_hangs_shows_its_own_guest() {
    let mut scenario = scenario("probe listen=TERM task=first sleep=1000000000", "signal");
    let args = ["listen=TERM", "task=second", "sleep=1000000000"].map(Into::into).into();
    scenario.guests.push(Guest { name: Some("other".into()), args, ..scenario.guests[0].clone() });
    let report = campaign(&scenario);
    let hang = report.findings.iter().find(|finding| finding.message.starts_with("probe was told to stop"));
    let text = hang.unwrap().render();
    assert!(text.contains("first") && !text.contains("second"), "{text}");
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
fn a_scenarios_own_kill_is_not_blamed_on_a_signal() {
    let mut killed =
        scenario("probe listen=TERM,INT task=job write=data/b sleep=5 remove=data/b finish", "signal");
    killed.send.push("KILL@2ms".parse().unwrap());
    assert_finds(&killed, &[]);

    let mut pair = scenario("probe task=job sleep=5 finish", "signal");
    let args = ["listen=TERM,INT", "heed"].map(Into::into).into();
    let send = vec!["KILL@1ms".parse().unwrap()];
    pair.guests.push(Guest { name: Some("victim".into()), args, send, ..pair.guests[0].clone() });
    assert_finds(&pair, &[LostWork]);
}

#[test]
fn a_failed_read_that_passes_for_the_end_of_the_input_is_a_false_success() {
    let project = Project::new();
    assert_eq!(project.fuzz("copy.wat --faults io").0.status(), 0);
    project.edit("copy.wat", "$checks_its_read i32 (i32.const 1)", "$checks_its_read i32 (i32.const 0)");
    project.fuzz("copy.wat --faults io").0.says("false-success: A read of data/a failed");
}

#[test]
fn a_result_that_is_random_with_few_values_has_not_diverged() {
    let project = Project::new();
    project.edit("copy.wat", "$tosses_a_coin i32 (i32.const 0)", "$tosses_a_coin i32 (i32.const 1)");
    for seed in 0..24 {
        let ran =
            project.run(&format!("fuzz copy.wat --dir data --faults kill --executions 200 --seed {seed}"));
        assert_eq!(ran.status(), 0, "{ran:#?}");
    }
}

#[test]
fn a_name_that_comes_from_the_monotonic_clock_counts_as_random() {
    let project = Project::new();
    let (ran, json) = project.fuzz("stamp.wat --faults kill");
    assert!(ran.status() == 0 && json["advice"].to_string().contains("still there"), "{ran:#?}");
}

#[test]
fn a_campaign_whose_clients_never_send_is_no_pass() {
    let client = |start| toml::from_str(&format!("connect = 80\nraw = 'x'\nstart = '{start}'")).unwrap();
    for (line, starts, note, passes) in [
        ("probe listen=TERM wait", &["0s"][..], "probe never became ready", false),
        ("probe listen=TERM ready wait", &["2h"], "before any client had sent", false),
        ("probe listen=TERM ready wait", &["0s"], "was refused", false),
        ("plain echo=127.0.0.1:80", &["0s", "2h"], "had sent anything", true),
    ] {
        let clients = starts.iter().map(client).collect();
        let mut scenario = Scenario { clients, ..scenario(line, "kill") };
        scenario.guests[0].allow_net.push("loopback".parse().unwrap());
        let report = campaign(&scenario);
        assert!(report.passed() == passes && report.to_string().contains(note), "{report}");
    }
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
