//! What the host says about an SDK guest that it kills.

use winddown::record::Thing;

use super::{simulate, simulate_with};
use crate::support::{self, Ran};

const SOURCE: &str = include_str!("../../guests/fixtures/src/bin/sdk.rs");

/// The fixture's own line that holds `code`.
fn line_of(code: &str) -> String {
    format!("fixtures/src/bin/sdk.rs:{}", 1 + SOURCE.lines().position(|line| line.contains(code)).unwrap())
}

/// All that the guest held, each with the line that it is traced to. No line may be the executor's.
#[track_caller]
fn held(ran: &Ran) -> Vec<(String, Option<String>)> {
    assert_eq!(ran.status(), 137, "{}", ran.stderr);
    for plumbing in ["sdk/src/", "wstd", "wasip2"] {
        assert!(!ran.stderr.contains(plumbing), "{}", ran.stderr);
    }
    let describe = |handle: &winddown::record::Handle| {
        let what = match &handle.thing {
            Thing::Activity { label } | Thing::Task { label } => label.clone(),
            Thing::Socket { state, .. } => format!("{state:?}"),
            other => format!("{other:?}"),
        };
        let place = handle.origin.as_ref().map(|origin| {
            format!(
                "{}:{}",
                origin.file.as_ref().unwrap().trim_start_matches("guests/"),
                origin.line.unwrap()
            )
        });
        (what, place)
    };
    ran.ending().snapshot.open.iter().map(describe).collect()
}

fn from(what: &str, code: &str) -> (String, Option<String>) {
    (what.into(), Some(line_of(code)))
}

#[test]
fn a_stuck_hook_is_named_alone() {
    let ran = simulate("hook=A hook=flush:oversleeps interval=60000 --send TERM@100ms");
    assert_eq!(held(&ran), [from("cleanup hook \"flush\"", "Cleanup::new(name)")]);
    assert!(ran.stderr.contains(&format!("from {}", line_of("Cleanup::new(name)"))), "{}", ran.stderr);
    assert!(!ran.stderr.contains(&line_of("sdk::run(")), "{}", ran.stderr);
}

#[test]
fn a_stuck_task_is_named_in_the_real_world() {
    let ran = support::run("sdk drain stuck timer=60000 unref --send TERM@ready --grace 300ms");
    assert_eq!(held(&ran), [from("task \"stuck\"", "spawn(\"stuck\"")]);
}

#[test]
fn a_task_that_blocks_is_caught_at_its_line() {
    let ran = simulate("drain blocked --send TERM@100ms");
    assert_eq!(held(&ran)[0], from("task \"blocked\"", "spawn(\"blocked\""));
    let waiting = ran.stderr.lines().find(|line| line.contains("Waiting for")).unwrap();
    assert!(waiting.contains(&line_of("std::thread::sleep(Duration::from_secs(3600))")), "{waiting}");
}

#[test]
fn a_hung_request_is_named_and_lost() {
    let ran = simulate_with(&["http = '/hang'"], "drain serve --send TERM@100ms");
    assert!(held(&ran).contains(&from("connection handler", ".serve(answer)")), "{}", ran.stderr);
    assert_eq!(ran.ending().lost, ["GET /hang"]);
}

/// why-is-node-running lists four handles here, and has no line for the socket.
#[test]
fn only_what_keeps_the_guest_alive_is_listed() {
    let ran = simulate_with(&[], "TERM interval=60000 timer=30000 unref serve --send TERM@100ms");
    let expected = [
        from("timer \"ticker\"", "time::every("),
        from("task \"server\"", "succeed(serving)"),
        from("Listening", "http::Server::bind"),
    ];
    assert_eq!(held(&ran), expected);
}

#[test]
fn a_task_that_nothing_can_wake_is_named() {
    assert_eq!(held(&simulate("stuck")), [from("task \"stuck\"", "spawn(\"stuck\"")]);
}

#[test]
fn a_fault_is_traced_to_where_its_task_was_spawned() {
    let ran = simulate("reject");
    let expected = format!("task \"doomed\" ({}) failed: as scripted", line_of("spawn(\"doomed\""));
    assert!(ran.stderr.lines().any(|line| line == expected), "{}", ran.stderr);
}
