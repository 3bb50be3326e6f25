//! Locks between winddown processes, and what only real reaping can show.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;
use winddown::record::Kind;

use super::properties::assert_exclusive;
use crate::support::{Live, command, playing, written};

fn start(folder: impl AsRef<Path>, line: &str) -> Live {
    let mut command = command(&format!("locker {line}"));
    command.arg("--lock-dir").arg(folder.as_ref());
    Live::start(command)
}

fn start_waiting(folder: impl AsRef<Path>, line: &str) -> Live {
    let mut live = start(folder, line);
    live.await_event(|kind| matches!(kind, Kind::LockWaiting { .. }));
    live
}

fn token(live: &mut Live) -> u64 {
    live.line().trim_start_matches("Ok(").trim_end_matches(')').parse().unwrap()
}

#[test]
fn kill_9_frees_the_lock_for_the_other_processes_in_their_order() {
    let folder = tempfile::tempdir().unwrap();
    let mut holder = start(&folder, "lock=L spin");
    let first = token(&mut holder);
    let [quitter, mut second, mut third] =
        ["lock=L", "lock=L cat", "lock=L"].map(|line| start_waiting(&folder, line));
    assert_eq!(start(&folder, "try=L").finish().stdout, "Err(TimedOut)\n");
    assert!(start(&folder, "try=another").finish().stdout.starts_with("Ok("));

    quitter.signal(Signal::KILL);
    holder.signal(Signal::KILL);
    assert_eq!(holder.finish().exit.signal(), Some(Signal::KILL.as_raw()));
    let next = token(&mut second);
    assert!(third.child.try_wait().unwrap().is_none());
    second.close_stdin();
    assert!(first < next && next < token(&mut third));
}

#[test]
fn tokens_grow_even_when_the_folder_is_emptied() {
    let folder = tempfile::tempdir().unwrap();
    let tokens = [false, true, false].map(|empties| {
        let mut live = start(&folder, "lock=L");
        let token = token(&mut live);
        assert_eq!(live.finish().status(), 0);
        if empties {
            fs::remove_dir_all(&folder).unwrap();
        }
        token
    });
    assert!(tokens.is_sorted_by(|earlier, later| earlier < later), "{tokens:?}");
}

#[test]
fn a_lease_passes_the_lock_to_another_process() {
    let folder = tempfile::tempdir().unwrap();
    let mut holder = start(&folder, "lease=1000 lock=L cat held renew");
    let first = token(&mut holder);
    assert!(first < token(&mut start(&folder, "lock=L")));
    holder.close_stdin();
    holder.finish().expect(0, "Some(false)\nSome(Err(Expired))\n").says("its lease ran out");
}

#[test]
fn reports_name_a_holder_in_another_process() {
    let folder = tempfile::tempdir().unwrap();
    let mut holder = start(&folder, "lock=L cat");
    token(&mut holder);
    let mut waiter = start(&folder, "lock=L --explain-after 10ms");
    waiter.await_event(|kind| matches!(kind, Kind::Idle { .. }));
    holder.close_stdin();
    waiter
        .finish()
        .says(&format!("claim on lock \"L\", held by locker in winddown process {}", holder.child.id()));
}

#[test]
fn processes_that_contend_and_are_killed_never_hold_together() {
    let folder = tempfile::tempdir().unwrap();
    let mut all =
        ["work=1", "work=1", "work=3 lease=5"].map(|terms| start(&folder, &format!("{terms} contend=L")));
    let mut seen = String::new();
    for live in &mut all {
        seen.extend((0..30).map(|_| live.line() + "\n"));
        live.signal(Signal::KILL);
        seen += &live.finish().stdout;
    }
    assert!(assert_exclusive(&seen) >= 30);
}

/// Opening a FIFO does not return until it has a writer.
#[test]
fn a_lock_passes_on_only_once_its_holder_is_reaped() {
    let top = written(
        "guest = [
            { name = 'a', path = LOCKER, args = ['lock=L', 'ready', 'hold=/fifo'], dir = ['.::/'], watchdog = '1s' },
            { name = 'b', path = LOCKER, args = ['lock=L'], after = ['a'] },
        ]",
    );
    let fifo = top.path().join("plan/fifo");
    mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
    let mut live = Live::start(playing(&top, ""));
    live.await_event(|kind| *kind == Kind::ReapingStalled);
    File::create(fifo).unwrap();
    let story = live.finish().story();
    assert!(story.contains("lock-waiting ended reaping-stalled lock-released lock-granted"), "{story}");
}
