//! The lifecycle rules.

use winddown::record::Cause;

use crate::support::run;

#[test]
fn a_drain_finishes_the_work_in_hand() {
    let ran = run("drain --send TERM@ready+50ms");
    assert_eq!(ran.status(), 0, "{ran:#?}");
    assert!(ran.stdout.ends_with("none lost\n") && ran.stderr.contains("is draining"), "{ran:#?}");
    assert_eq!((&ran.ending().cause, ran.ending().lost_count), (&Cause::Exit { code: 0 }, 0));
}
