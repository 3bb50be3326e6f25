//! The SDK against what Node 20 and @breadc/death 0.9 do in the same situations.
//!
//! A comment gives Node's result wherever the SDK's differs.

use std::time::Duration;

use super::{cases, drain_time, replies, simulate_with, story};

const SLOW: &str = "http = '/slow'";
const HUNG: &str = "http = '/hang'";
const LATE: &str = "http = '/'; start = '200ms'";

// Errors and exits.
cases! {
    rejection: "on-exit timer=5000 reject say=next-statement" => "fault → next-statement → exit-listener(1) → 1";
    exception: "on-exit timer=5000 throw" => "fault → exit-listener(1) → 1";
    error_event: "on-exit timer=5000 reject-after=10" => "fault → exit-listener(1) → 1";
    manual_exit: "on-exit timer=5000 exit=3" => "exit-listener(3) → 3";
    swallow_throw: "on-exit on-error timer=10 throw" => "fault → swallowed → alarm → exit-listener(0) → 0";
    swallow_reject: "on-exit on-error timer=10 reject" => "fault → swallowed → alarm → exit-listener(0) → 0";
    swallow_reject_own: "on-exit on-task-error on-error=throws timer=10 reject"
        => "fault → swallowed → alarm → exit-listener(0) → 0";
    throw_in_uncaught: "on-exit on-error=throws throw" => "fault → handler-throws → 7";
    throw_in_unhandled: "on-exit on-task-error=throws reject" => "fault → handler-throws → exit-listener(1) → 1";
    throw_in_signal: "on-exit TERM=throws timer=5000 --send TERM@100ms"
        => "[TERM] → handler-throws → exit-listener(1) → 1";
}

// The four-step drain. Node logs every cause, and the SDK the first.
cases! {
    drain_fault: [SLOW, LATE] "on-exit drain serve reject-after=100"
        => "request-start → fault → draining(a fault) → request-done → exit-listener(1) → 1" ["200", "refused"];
    drain_term: [SLOW, LATE] "on-exit drain serve --send TERM@100ms"
        => "request-start → [TERM] → draining(SIGTERM) → request-done → exit-listener(0) → 0" ["200", "refused"];
    drain_term_twice: [SLOW] "on-exit drain serve --send TERM@100ms --send TERM@200ms"
        => "request-start → [TERM] → draining(SIGTERM) → [TERM] → request-done → exit-listener(0) → 0" ["200"];
    // Node exits 0.
    drain_term_then_fault: [SLOW] "on-exit drain serve reject-after=200 --send TERM@100ms"
        => "request-start → [TERM] → draining(SIGTERM) → fault → request-done → exit-listener(1) → 1" ["200"];
    drain_fault_then_term: [SLOW] "on-exit drain serve reject-after=100 --send TERM@200ms"
        => "request-start → fault → draining(a fault) → [TERM] → request-done → exit-listener(1) → 1" ["200"];
    drain_int: [SLOW] "on-exit drain=TERM serve --send INT@100ms" => "request-start → [INT] → 130 (INT)" ["no reply"];
    // Node waits for its deadline, and the client gets nothing.
    drain_own_throw: ["http = '/throw'"] "on-exit drain serve"
        => "request-start → draining(a fault) → exit-listener(1) → 1" ["500"];
    // Node exits 0, unless its author knew better.
    hung_term: [HUNG] "on-exit drain-timeout=600 serve --send TERM@100ms"
        => "request-start → [TERM] → draining(SIGTERM) → exit-listener(1) → 1" ["no reply"];
    hung_fault: [HUNG] "on-exit drain-timeout=600 serve reject-after=100"
        => "request-start → fault → draining(a fault) → exit-listener(1) → 1" ["no reply"];
    hung_no_deadline: [HUNG] "on-exit drain serve --grace none --send TERM@100ms --send KILL@1100ms"
        => "request-start → [TERM] → draining(SIGTERM) → [KILL] → 137 (KILL)" ["no reply"];
}

// What keeps a guest alive, and signal handlers.
cases! {
    unref: "on-exit on-idle=0 TERM timer=5000 unref say=script-end"
        => "script-end → beforeExit → exit-listener(0) → 0";
    bare_term: [SLOW] "on-exit serve --send TERM@100ms" => "request-start → [TERM] → 143 (TERM)" ["no reply"];
    bare_int: [SLOW] "on-exit serve --send INT@100ms" => "request-start → [INT] → 130 (INT)" ["no reply"];
    bare_quit: [SLOW] "on-exit serve --send QUIT@100ms" => "request-start → [QUIT] → 131 (QUIT)" ["no reply"];
    bare_hup: [SLOW] "on-exit serve --send HUP@100ms" => "request-start → [HUP] → 129 (HUP)" ["no reply"];
    inert: "on-exit INT TERM timer=5000 --send INT@100ms --send TERM@200ms --send KILL@1200ms"
        => "[INT] → handler(SIGINT) → [TERM] → handler(SIGTERM) → [KILL] → 137 (KILL)";
    exit_first: "on-exit INT=A INT=B INT=C timer=5000 --send INT@100ms" => "[INT] → A → exit-listener(0) → 0";
    async_handler: "on-exit INT=async INT=B timer=5000 --send INT@100ms"
        => "[INT] → A-start → B → exit-listener(0) → 0";
    clear_timer: "on-exit INT=cancels interval=5000 --send INT@100ms"
        => "[INT] → timer-cleared → exit-listener(0) → 0";
    forgotten: "on-exit INT=cancels serve interval=5000 --send INT@100ms --send KILL@1100ms"
        => "[INT] → timer-cleared → [KILL] → 137 (KILL)";
    busy_handler: "on-exit TERM spin --send TERM@10ms --send KILL@20ms" => "[TERM] → [KILL] → 137 (KILL)";
    busy_bare: "on-exit spin --send TERM@10ms" => "[TERM] → 143 (TERM)";
    busy_finite: "on-exit TERM timer=500 block=400 say=loop-end --send TERM@100ms"
        => "[TERM] → loop-end → handler(SIGTERM) → alarm → exit-listener(0) → 0";
    // Node never runs the handler.
    busy_finite_last: "on-exit TERM block=400 say=loop-end --send TERM@100ms"
        => "[TERM] → loop-end → handler(SIGTERM) → exit-listener(0) → 0";
}

// Cleanup hooks.
cases! {
    death_term: "on-exit hook=A hook=B hook=C timer=5000 --send TERM@100ms"
        => "[TERM] → C-start → C-end → B-start → B-end → A-start → A-end → 143 (TERM)";
    death_int: "on-exit hook=A hook=B hook=C timer=5000 --send INT@100ms"
        => "[INT] → C-start → C-end → B-start → B-end → A-start → A-end → 130 (INT)";
    death_quit: "on-exit hook=A hook=B hook=C timer=5000 --send QUIT@100ms"
        => "[QUIT] → C-start → C-end → B-start → B-end → A-start → A-end → 131 (QUIT)";
    // Node runs no hook.
    death_hup: "on-exit hook=A hook=B hook=C timer=5000 --send HUP@100ms"
        => "[HUP] → C-start → C-end → B-start → B-end → A-start → A-end → 129 (HUP)";
    death_second: "hook=A hook=B hook=C timer=5000 --send INT@100ms --send INT@150ms --send TERM@250ms"
        => "[INT] → C-start → [INT] → C-end → B-start → [TERM] → B-end → A-start → A-end → 130 (INT)";
    // Node runs no hook.
    death_fault: "on-exit hook=A hook=B timer=5000 throw"
        => "fault → B-start → B-end → A-start → A-end → exit-listener(1) → 1";
    // Node skips A.
    death_throw: "on-exit hook=A hook=B:throws hook=C timer=5000 --send TERM@100ms"
        => "[TERM] → C-start → C-end → B-start → A-start → A-end → exit-listener(1) → 1";
    // Node skips A and never ends.
    death_throw_swallowed: "on-error on-task-error hook=A hook=B:throws hook=C timer=5000 --send TERM@100ms"
        => "[TERM] → C-start → C-end → B-start → A-start → A-end → 1";
    // Node never ends.
    death_hang: "on-exit hook=A hook=B:hangs hook=C interval=60000 --send INT@100ms --send INT@1s"
        => "[INT] → C-start → C-end → B-start → [INT] → 137 (deadline)";
    death_hang_with_a_limit: "on-exit hook=A hook=B:times-out hook=C interval=60000 --send INT@100ms"
        => "[INT] → C-start → C-end → B-start → A-start → A-end → exit-listener(1) → 1";
    // Node exits 0.
    death_last_handle: "on-exit hook=A hook=B:hangs hook=C timer=150 --send TERM@100ms"
        => "[TERM] → C-start → C-end → B-start → 137 (deadline)";
    // Node runs the other handler a second time, and never ends.
    death_foreign: "TERM hook=A hook=B timer=5000 --send TERM@100ms"
        => "[TERM] → handler(SIGTERM) → B-start → B-end → A-start → A-end → 143 (TERM)";
    death_cancelled: "on-exit hook=A:removed hook=B:removed timer=5000 --send TERM@100ms" => "[TERM] → 143 (TERM)";
}

/// Drains the server at 100 ms, and checks that it exits 0 within `limit` milliseconds.
#[track_caller]
fn drained_within(limit: u64, client: &str) -> Vec<String> {
    let ran = simulate_with(&[client], "drain serve --send TERM@100ms");
    assert_eq!(ran.status(), 0, "{}", story(&ran));
    assert!(drain_time(&ran) < Duration::from_millis(limit), "{:?}", drain_time(&ran));
    replies(&ran)
}

#[test]
fn keepalive_idle() {
    assert_eq!(drained_within(25, "http = '/'; keep-alive = true"), ["200"]);
}

/// Node waits 6 s more for the connection, or until its deadline.
#[test]
fn keepalive_active() {
    assert_eq!(drained_within(410, "http = '/slow'; keep-alive = true"), ["200"]);
}

/// Node serves the second request too.
#[test]
fn keepalive_reuse() {
    assert_eq!(drained_within(410, "http = '/slow'; keep-alive = true; requests = 2"), ["200", "refused"]);
}

/// Node waits until its deadline.
#[test]
fn silent_socket() {
    assert_eq!(drained_within(25, "stall-after = 0"), ["no reply"]);
}

/// Node waits until its deadline, and the client gets nothing.
#[test]
fn partial_headers() {
    assert_eq!(drained_within(1300, "http = '/'; stall-after = 20"), ["408"]);
}
