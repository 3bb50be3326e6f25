//! What the SDK does beyond Node's cases.

use std::time::Duration;

use winddown::record::Kind;

use super::{cases, drain_time, simulate, story};

// Tasks and timers.
cases! {
    a_guest_outlives_main: "timer=200 timer=100 say=main-end" => "main-end → alarm → alarm → 0";
    an_awaited_error_is_no_fault: "reject await" => "fault → awaited: Err(\"as scripted\") → 0";
    an_error_is_fatal_before_a_late_await: "reject sleep=100 await" => "fault → 1";
    an_error_is_fatal_after_a_wait_gave_up: "reject-after=50 await-for=10 sleep=100 say=survived"
        => "in time: false → fault → 1";
    a_wait_that_gave_up_can_be_resumed: "reject-after=50 await-for=10 await"
        => "in time: false → fault → awaited: Err(\"as scripted\") → 0";
    an_unreferenced_task_can_still_fail: "reject-after=10 unref sleep=100" => "fault → 1";
    a_cancelled_task_says_so: "timer=100 cancel await" => "awaited: Err(\"the task was cancelled\") → 0";
    a_task_can_be_referenced_again: "timer=100 unref reref" => "alarm → 0";
    an_unreferenced_timer_runs_while_the_guest_lives: "interval=100 unref sleep=250" => "tick → tick → 0";
    a_listener_can_be_unreferenced: "serve unref sleep=100" => "0";
    an_idle_handler_can_revive_the_guest: "on-idle=1" => "beforeExit → revived → beforeExit → 0";
    a_panic_runs_no_hook: "on-exit hook=A panic" => "134 (trap)";
}

// Calls from one of wstd's tasks, which the event loop does not see.
cases! {
    a_wstd_task_can_sleep: "timer=100 in-wstd sleep=10 say=awake" => "awake → alarm → 0";
    a_wstd_task_can_finish_the_last_work: "hand-over-work=10" => "0";
    a_wstd_task_can_fail: "hook=A stuck in-wstd throw" => "fault → A-start → A-end → 1";
    a_wstd_task_can_await_an_error: "timer=100 reject-after=50 in-wstd await"
        => "fault → awaited: Err(\"as scripted\") → alarm → 0";
    a_wstd_task_can_stop: "stuck in-wstd stop=3" => "3";
    a_wstd_task_can_unreference_the_last_task: "stuck in-wstd unref" => "0";
    a_wstd_task_can_listen: "timer=200 in-wstd HUP=heard --send HUP@100ms" => "[HUP] → heard → 0";
    a_wstd_task_can_receive_a_signal: "HUP=heard stuck in-wstd block=200 is-stopping --send HUP@100ms"
        => "[HUP] → false → heard → 0";
}

// Work and exit codes.
cases! {
    work_keeps_an_unreferenced_task_alive: "job=100 unref sleep=10" => "job-start → job-done → 0";
    cancelled_work_is_lost: "job=100 sleep=50 cancel" => "job-start → 1";
    lost_work_spoils_a_clean_drain: "drain lose-work interval=5000 --send TERM@100ms"
        => "[TERM] → draining(SIGTERM) → 1";
    a_chosen_code_follows_the_hooks: "on-exit hook=A after-signal=42 timer=5000 --send TERM@100ms"
        => "[TERM] → A-start → A-end → exit-listener(42) → 42";
    a_chosen_0_does_not_hide_lost_work: "hook=A after-signal=0 job=5000 --send TERM@100ms"
        => "job-start → [TERM] → A-start → A-end → 1";
    a_drain_can_end_by_its_signal: "drain after-signal=die job=200 --send INT@100ms"
        => "job-start → [INT] → draining(SIGINT) → job-done → 130 (INT)";
    stop_drains_and_keeps_its_code: "drain hook=A:throws job=100 stop=3"
        => "draining(a request to stop) → job-start → job-done → A-start → 3";
    a_failed_hook_spoils_a_clean_drain: "drain hook=A:throws interval=5000 --send TERM@100ms"
        => "[TERM] → draining(SIGTERM) → A-start → 1";
}

// Hooks.
cases! {
    hooks_run_when_the_guest_finishes: "hook=A:cause" => "A-start → Finished → A-end → 0";
    hooks_follow_the_drain: "drain hook=A:cause job=200 --send TERM@100ms"
        => "job-start → [TERM] → draining(SIGTERM) → job-done → A-start → Signal(Terminate) → A-end → 0";
    hooks_are_chosen_by_signal: "hook=A hook=B:INT hook=C:USR1 timer=5000 --send USR1@100ms"
        => "[USR1] → C-start → C-end → A-start → A-end → 138 (USR1)";
    a_scoped_hook_runs_in_its_scope: "hook=A:scoped sleep=5000 --send TERM@100ms"
        => "[TERM] → A-start → A-end → 143 (TERM)";
    a_scoped_hook_ends_with_its_scope: "hook=A:scoped sleep=5000 --send TERM@600ms" => "[TERM] → 143 (TERM)";
    a_hook_includes_its_tasks: "hook=A hook=B:spawns" => "B-start → B-end → child → A-start → A-end → 0";
    referenced_tasks_do_not_run_during_hooks: "hook=A timer=150 --send TERM@100ms"
        => "[TERM] → A-start → A-end → 143 (TERM)";
    unreferenced_tasks_do: "hook=A timer=150 unref sleep=5000 --send TERM@100ms"
        => "[TERM] → A-start → alarm → A-end → 143 (TERM)";
}

// Signals and drains.
cases! {
    a_handled_hangup_starts_no_drain: "drain HUP USR1 interval=5000 --send HUP@1s --send USR1@2s --send TERM@3s"
        => "[HUP] → handler(SIGHUP) → [USR1] → handler(SIGUSR1) → [TERM] → draining(SIGTERM) → 0";
    a_later_signal_does_not_erase_term: "drain HUP block=400 --send TERM@100ms --send HUP@200ms"
        => "[TERM] → [HUP] → handler(SIGHUP) → draining(SIGTERM) → 0";
    a_signal_during_the_last_task_is_not_lost: "hook=A block=400 --send TERM@100ms"
        => "[TERM] → A-start → A-end → 143 (TERM)";
    a_loop_that_never_awaits_sees_a_signal: "drain spin-until-stopping say=loop-end --send TERM@2ms"
        => "[TERM] → loop-end → draining(SIGTERM) → 0";
    a_drain_takes_no_new_job: "drain worker=100 --send TERM@150ms"
        => "job-start → job-done → job-start → [TERM] → draining(SIGTERM) → job-done → 0";
    a_drain_ends_intervals: "drain interval=100 --send TERM@150ms" => "tick → [TERM] → draining(SIGTERM) → 0";
    a_guest_is_ready_without_saying_so: "drain interval=5000 --send TERM@ready" => "[TERM] → draining(SIGTERM) → 0";
    a_tcp_server_drains: ["raw = \"hi\\n\"; keep-alive = true", "stall-after = 0"] "drain echo --send TERM@100ms"
        => "[TERM] → draining(SIGTERM) → 0" ["hi", "no reply"];
}

#[test]
fn a_blocking_guest_reads_signals_and_its_budget() {
    let ran = simulate("blocking --send HUP@1s --send TERM@2s --max-grace 12s");
    let expected = [
        "check: None, budget: None",
        "short sleep: None",
        "[HUP]",
        "long sleep: Some(Hangup)",
        "[TERM]",
        "wait: Terminate",
        "left: Some(10.0)",
        "extended: Some(12.0)",
        "exit-listener(200)",
        "200",
    ];
    assert_eq!(story(&ran), expected.join(" → "));
}

#[test]
fn a_reserve_leaves_time_for_the_hooks() {
    // HUP starts no deadline, so the reserve counts back from that of the TERM.
    let ran = simulate("drain-reserve=500 hook=A stuck --grace 2s --send HUP@100ms --send TERM@5s");
    assert_eq!(story(&ran), "[HUP] → draining(SIGHUP) → [TERM] → A-start → A-end → 1");
    assert_eq!(drain_time(&ran).as_millis(), 1600);
    assert!(ran.stderr.contains("the drain gave up on task \"stuck\""), "{}", ran.stderr);
}

#[test]
fn a_fault_starts_the_hosts_deadline() {
    let ran = simulate("drain stuck reject --grace 1s");
    assert_eq!(story(&ran), "fault → draining(a fault) → 137 (deadline)");
    assert_eq!(drain_time(&ran), Duration::from_secs(1));
}

#[test]
fn an_exit_names_the_hooks_that_it_skips() {
    let ran = simulate("hook=A hook=B:exits");
    assert_eq!(story(&ran), "B-start → 0");
    assert!(ran.stderr.contains("exiting without running cleanup hook \"A\""), "{}", ran.stderr);
}

#[test]
fn checks_reach_the_record() {
    let ran = simulate("check");
    let checks: Vec<_> = (ran.events.iter())
        .filter_map(|event| match &event.kind {
            Kind::Check { name, always, held } => Some((name.as_str(), *always, *held)),
            _ => None,
        })
        .collect();
    assert_eq!(checks, [("always", true, false), ("sometimes", false, true)]);
    assert_eq!(ran.status(), 0);
}

#[test]
fn a_signal_at_any_host_call_cuts_no_job_short() {
    for call in 1..=60 {
        let story = story(&simulate(&format!("drain hook=A worker=10 --send TERM@call:{call}")));
        let before_listening = story == "[TERM] → 143 (TERM)";
        assert!(before_listening || story.ends_with("A-start → A-end → 0"), "call {call}: {story}");
        assert_eq!(story.matches("job-start").count(), story.matches("job-done").count(), "{story}");
    }
}

#[test]
fn draining_takes_fuel_in_proportion_to_the_tasks() {
    let [small, large] = [1_000, 10_000].map(|tasks| {
        let ran = simulate(&format!("drain crowd={tasks} --send TERM@1s"));
        let finished = ran.events.iter().filter(|event| matches!(event.kind, Kind::TaskFinished(_))).count();
        assert_eq!((ran.status(), finished), (0, tasks));
        ran.ending().drain.unwrap().fuel.unwrap()
    });
    println!("{small} fuel for 1,000 tasks, and {large} for 10,000");
    assert!(large < small * 12, "{small} fuel for 1,000 tasks, but {large} for 10,000");
}
