//! The `locks` interface, and reports about plain lock files.

#[cfg(unix)]
mod files;
#[cfg(target_os = "linux")]
mod processes;
mod properties;

use std::sync::Arc;

use winddown::record::Kind;

use crate::support::{WORLDS, assert_passes, play, written};

#[test]
fn a_lock_passes_on_however_its_holder_ends() {
    let endings = [
        ("release", "", "dropped", 0),
        ("panic=oops", "", "ended", 134),
        ("spin", "send = ['KILL@ready+50ms'],", "ended", 137),
        ("sleep=3600000", "watchdog = '50ms',", "ended", 137),
    ];
    for (step, settings, reason, status) in endings {
        assert_passes(&format!(
            "guest = [
                {{ name = 'a', path = LOCKER, {settings} args = ['lock=L', 'ready', 'sleep=20', '{step}'] }},
                {{ name = 'b', path = LOCKER, args = ['lock=L'], after = ['a'], expect.status = 0 }},
            ]
            expect = {{ status = {status}, order = ['a lock-released {reason}', 'b lock-granted'] }}"
        ));
    }
}

#[test]
fn a_restarted_guest_does_not_wait_for_its_own_past() {
    assert_passes(
        "[[guest]]
        path = LOCKER
        args = ['lock=L', 'panic=oops']
        restart = 'always'
        max-restarts = 2
        restart-delay = '0s'
        expect = { status = 134, lives = 3 }",
    );
}

#[test]
fn reports_name_the_holder() {
    let top = written(
        "guest = [
            { name = 'a', path = LOCKER, args = ['lock=L', 'ready', 'sleep=3600000'] },
            { name = 'b', path = LOCKER, args = ['lock=L'], after = ['a'], explain-after = '10ms', start-timeout = '1s' },
        ]
        send = ['TERM@ready']",
    );
    for ran in WORLDS.iter().map(|world| play(&top, world)) {
        let (explained, killed) = ran.stderr.split_once("b was killed").unwrap();
        for report in [explained, killed] {
            assert!(report.contains("Blocked on:\n    claim on lock \"L\", held by a, "), "{}", ran.stderr);
        }
    }
}

#[test]
fn a_cycle_of_waits_is_reported_once() {
    let table = |(name, own, next)| {
        let args = format!("['lock={own}', 'write=/{own}', 'await-file=/{next}', 'ready', 'lock={next}']");
        format!("[[guest]]\nname = '{name}'\npath = LOCKER\ndir = ['.::/']\nargs = {args}\n")
    };
    let text = [("a", "X", "Y"), ("b", "Y", "Z"), ("c", "Z", "X")].map(table).concat();
    for ran in ["--sim", "--send TERM@ready+1s"].map(|flags| play(&written(&text), flags)) {
        let cycles = ran.events.iter().filter_map(|event| match &event.kind {
            Kind::LockCycle { guests, locks } => Some((guests.len(), locks.iter().map(Arc::as_ref).min())),
            _ => None,
        });
        assert_eq!(cycles.collect::<Vec<_>>(), [(3, Some("X"))], "{ran:#?}");
        for link in
            ["a waits for \"Y\", held by b", "b waits for \"Z\", held by c", "c waits for \"X\", held by a"]
        {
            ran.says(link);
        }
    }
}

#[test]
fn a_guest_that_queues_behind_itself_is_told_so() {
    let ran = play(&written("guest = [{ path = LOCKER, args = ['lock=L', 'lock=L'] }]"), "--sim");
    ran.expect(137, "Ok(1)\n").says("nothing can end").says("claim on lock \"L\", held by locker");
}

#[test]
fn any_name_is_a_lock_of_its_own_up_to_a_length() {
    let names =
        ["", "../up", "/", "a", "A", &"x".repeat(256), &"x".repeat(257)].map(|name| format!("try={name}"));
    let top = written(&format!("guest = [{{ path = LOCKER, args = {names:?} }}]"));
    for ran in WORLDS.iter().map(|world| play(&top, world)) {
        assert_eq!((ran.says("longer than 256 bytes").status(), ran.stdout.matches("Ok").count()), (134, 6));
    }
    let left: Vec<_> =
        top.path().join("locks").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["counter"]);
}

#[test]
fn a_lock_folder_that_cannot_be_used_is_winddowns_failure() {
    let top = written("guest = [{ path = LOCKER, args = ['lock=L'] }]");
    std::fs::write(top.path().join("locks"), "a file").unwrap();
    play(&top, "").expect(125, "").says("--lock-dir");
}
