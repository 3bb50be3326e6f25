//! Guests that never stop, or ask for too much at once.

use std::fs;

use winddown::record::{Cause, Deadline, Kind};

use super::{Pen, module, trap};
use crate::support::WORLDS;

/// Prints `bytes` of its memory, over and over.
fn flood(bytes: u32) -> String {
    module(&format!(
        "(i32.store (i32.const 36) (i32.const {bytes}))
         (loop $again (drop (call $fd_write (i32.const 1) (i32.const 32) (i32.const 1) (i32.const 0))) (br $again))"
    ))
}

fn random(bytes: u32) -> String {
    module(&format!("(loop $again (drop (call $random_get (i32.const 0) (i32.const {bytes}))) (br $again))"))
}

#[test]
fn endless_real_output_is_not_kept() {
    let pen = Pen::with(&flood(16_000_000));
    for guest in ["guest", "unruly flood"] {
        pen.run_unseen(&format!("run {guest} --send TERM@500ms")).expect(143, "");
    }
}

/// At their usual cost, these calls would move terabytes before the horizon.
#[test]
fn large_calls_bring_the_horizon_closer() {
    for (text, guest) in [
        (flood(16_000_000), "guest"),
        (random(1_000_000), "guest"),
        (String::new(), "unruly random=1000000"),
        (String::new(), "unruly tasks=4000000"),
        (String::new(), "unruly rewrite=1000000"),
    ] {
        let ran = Pen::with(&text).run_unseen(&format!("run {guest} --sim --horizon-fuel 100000000"));
        ran.expect(137, "").says("horizon");
    }
}

#[test]
fn a_huge_write_leaves_a_record_that_can_be_read() {
    let pen = Pen::with(&flood(16_000_000));
    let mut command = pen.command("run guest --sim --horizon-fuel 1000000");
    let ran = crate::support::record(command.stdout(std::process::Stdio::null()));
    assert_eq!(ran.ending().cause, Cause::Deadline { deadline: Deadline::Horizon });
}

#[test]
fn a_write_past_its_permit_traps() {
    for world in WORLDS {
        let ran = Pen::new().run(&format!("unruly overwrite=1000000 {world}"));
        assert_eq!(trap(&ran).message, "wrote more than check-write permitted");
    }
}

#[test]
fn a_huge_random_request_traps() {
    let pen = Pen::with(&random(u32::MAX));
    for world in WORLDS {
        for guest in ["guest", "unruly random=1000000000000"] {
            let ran = pen.run(&format!("{guest} {world}"));
            assert!(trap(&ran).message.contains(&(64 << 20).to_string()), "{}", ran.stderr);
        }
    }
}

#[test]
fn huge_labels_are_cut() {
    let cut = format!("{}…", "x".repeat(256));
    for world in WORLDS {
        let ran = Pen::new().run(&format!("unruly labels=10000000 {world}"));
        assert!(ran.has(&Kind::Stopping { reason: cut.clone() }) && ran.ending().lost == [cut.clone()]);
        assert!(format!("{:?}", ran.events).len() + ran.stderr.len() < 20_000);
    }
}

/// Its two million events and steps would not fit under the cap.
#[test]
fn the_baseline_of_an_endless_guest_is_not_held_in_memory() {
    let pen = Pen::with(&flood(1));
    let ran = pen.run_unseen("fuzz guest --executions 10 --jobs 1 --junit result.xml");
    assert_eq!(ran.status(), 0, "{}", ran.stderr);
    assert!(fs::exists(pen.path().join("result.xml")).unwrap());
}
