//! Exactly which states a power loss can leave. `docs/reference/disk-model.md` shows the main ones.

use std::collections::BTreeSet;

use crate::sim::disk::DiskModel::{self, Linux, Posix};

use super::{Fixture, MODELS, NOW, READ, describe};

#[track_caller]
fn litmus(models: &[DiskModel], before: &str, program: impl Fn(&mut Fixture), expected: &[&str]) {
    for &model in models {
        let mut fixture = Fixture::seeded(model, before);
        program(&mut fixture);
        let expected: BTreeSet<_> = expected.iter().map(|state| state.to_string()).collect();
        assert_eq!(fixture.crash_states(), expected, "under {model:?}");
    }
}

fn fail_sync(fixture: &mut Fixture, path: &str) {
    fixture.with(path, READ, |disk, inode| disk.fail_sync(inode, NOW));
}

#[test]
fn overwrite() {
    litmus(&MODELS, "f=old", |it| it.write("f", 0, "new"), &["f=old", "f=new"]);
}

#[test]
fn overwrite_tears_at_a_sector() {
    let file = |middle| format!("f={}{middle}", "-".repeat(510));
    let states = ["aaaa", "bbaa", "aabb", "bbbb"].map(file);
    litmus(&MODELS, &states[0], |it| it.write("f", 510, "bbbb"), &states.each_ref().map(String::as_str));
}

#[test]
fn separate_writes_land_in_any_subset() {
    let program = |it: &mut Fixture| {
        it.write("f", 0, "A");
        it.write("f", 1, "B");
    };
    litmus(&MODELS, "f=ab", program, &["f=ab", "f=Ab", "f=aB", "f=AB"]);
}

#[test]
fn truncate_and_rewrite() {
    litmus(&MODELS, "f=older", |it| it.put("f", "new"), &["f=older", "f=newer", "f=", "f=000", "f=new"]);
}

#[test]
fn rewriting_the_same_bytes_can_still_lose_them() {
    litmus(&MODELS, "f=old", |it| it.put("f", "old"), &["f=old", "f=", "f=000"]);
}

#[test]
fn append() {
    litmus(&MODELS, "f=old", |it| it.write("f", 3, "new"), &["f=old", "f=old000", "f=oldnew"]);
}

#[test]
fn append_and_sync() {
    let program = |it: &mut Fixture| {
        it.write("f", 3, "new");
        it.sync("f");
    };
    litmus(&MODELS, "f=old", program, &["f=oldnew"]);
}

#[test]
fn rename_with_no_sync() {
    let program = |it: &mut Fixture| {
        it.put("t", "new");
        it.rename("t", "f");
    };
    let states = ["f=old", "f=old t=", "f=old t=000", "f=old t=new", "f=", "f=000", "f=new"];
    litmus(&MODELS, "f=old", program, &states);
}

fn save_with_file_sync(it: &mut Fixture) {
    it.put("t", "new");
    it.sync("t");
    it.rename("t", "f");
}

#[test]
fn rename_with_a_file_sync() {
    litmus(&[Linux], "f=old", save_with_file_sync, &["f=old t=new", "f=new"]);
    litmus(&[Posix], "f=old", save_with_file_sync, &["f=old", "f=old t=new", "f=new"]);
}

#[test]
fn rename_with_file_and_directory_sync() {
    let program = |it: &mut Fixture| {
        save_with_file_sync(it);
        it.sync(".");
    };
    litmus(&MODELS, "f=old", program, &["f=new"]);
}

#[test]
fn a_directory_sync_lands_no_data() {
    let program = |it: &mut Fixture| {
        it.put("f", "new");
        it.sync(".");
    };
    litmus(&MODELS, "", program, &["f=", "f=000", "f=new"]);
}

#[test]
fn a_failed_sync_that_is_retried() {
    let program = |offset| {
        move |it: &mut Fixture| {
            it.write("f", offset, "new");
            fail_sync(it, "f");
            it.sync("f");
            assert!(it.describe().ends_with("new"));
        }
    };
    litmus(&MODELS, "f=old", program(0), &["f=old"]);
    litmus(&MODELS, "f=old", program(3), &["f=old000"]);
}

#[test]
fn after_a_failed_sync_only_what_is_written_again_lands() {
    let program = |it: &mut Fixture| {
        it.write("f", 0, "new");
        fail_sync(it, "f");
        it.write("f", 0, "n");
        it.sync("f");
    };
    litmus(&MODELS, "f=old", program, &["f=nld"]);
}

#[test]
fn a_failed_directory_sync_lands_nothing() {
    let program = |it: &mut Fixture| {
        it.rename("a", "b");
        fail_sync(it, ".");
    };
    litmus(&MODELS, "a=x", program, &["a=x", "b=x"]);
}

#[test]
fn only_linux_lands_a_synced_files_parents() {
    let program = |it: &mut Fixture| {
        it.mkdir("d");
        it.put("d/f", "x");
        it.sync("d/f");
    };
    litmus(&[Linux], "", program, &["d/ d/f=x"]);
    litmus(&[Posix], "", program, &["", "d/", "d/ d/f=x"]);
}

#[test]
fn different_names_land_independently() {
    let program = |it: &mut Fixture| {
        it.mkdir("a");
        it.mkdir("b");
    };
    litmus(&MODELS, "", program, &["", "a/", "b/", "a/ b/"]);
}

#[test]
fn one_name_lands_in_order() {
    let program = |it: &mut Fixture| {
        it.rename("a", "b");
        it.mkdir("a");
    };
    litmus(&MODELS, "a=x", program, &["a=x", "b=x", "a/ b=x"]);
}

#[test]
fn a_move_never_loses_its_file() {
    let program = |it: &mut Fixture| {
        it.mkdir("new");
        it.rename("old/f", "new/f");
        it.disk.remove_dir(it.root, "old", NOW).unwrap();
    };
    let states = ["old/ old/f=x", "new/ old/ old/f=x", "new/ new/f=x old/", "new/ new/f=x"];
    litmus(&MODELS, "old/ old/f=x", program, &states);
}

#[test]
fn directory_moves_never_make_a_cycle() {
    let program = |it: &mut Fixture| {
        it.rename("a/b", "b");
        it.rename("a", "b/a");
    };
    litmus(&MODELS, "a/ a/b/", program, &["a/ a/b/", "a/ b/", "b/ b/a/"]);
}

#[test]
fn a_kill_syncs_nothing() {
    let program = |it: &mut Fixture| {
        it.write("f", 0, "new");
        let mut replay = it.disk.replay();
        replay.advance_to(u64::MAX);
        it.disk = replay.after_kill();
        assert_eq!((it.describe().as_str(), it.disk.log()), ("f=new", &[][..]));
    };
    litmus(&MODELS, "f=old", program, &["f=old", "f=new"]);
}

#[test]
fn hidden_files_do_not_multiply_the_search() {
    let mut it = Fixture::seeded(Linux, "f=old");
    for version in 10..20 {
        it.put("t", &format!("v{version}"));
        it.rename("t", "f");
    }
    let loss = it.disk.power_loss();
    let mut states = loss.states(1_000);
    assert!(states.by_ref().count() > 50 && states.is_complete());
    assert!(loss.upper_bound() > 1_000_000);
}

#[test]
fn seeds_reach_every_sector_of_a_huge_write() {
    const SECTORS: usize = 200;
    let mut it = Fixture::seeded(Linux, &format!("f={}", "a".repeat(SECTORS * 512)));
    let before = it.describe();
    it.write("f", 0, &"b".repeat(SECTORS * 512));
    let loss = it.disk.power_loss();
    assert_eq!(loss.upper_bound(), u64::MAX);
    assert_eq!(describe(&loss.state(0), it.root), before);
    assert_eq!(describe(&loss.state(u64::MAX), it.root), it.describe());

    let mut states = loss.states(20);
    assert_eq!((states.by_ref().count(), states.is_complete()), (20, false));

    let mut neighbours = BTreeSet::new();
    for seed in 1..=200 {
        let bytes = loss.state(u64::MAX - seed).read_file(it.root, "f").unwrap();
        neighbours.extend((1..SECTORS).map(|sector| (sector, bytes[sector * 512 - 1], bytes[sector * 512])));
    }
    assert_eq!(neighbours.len(), (SECTORS - 1) * 4);
}

#[test]
fn a_continued_disk_can_still_lose_what_earlier_executions_left_unsynced() {
    let [mut whole, mut continued] = [(); 2].map(|()| Fixture::seeded(Linux, "a=old"));
    let executions: [fn(&mut Fixture); _] =
        [|disk| disk.put("b", "new"), |_| {}, |disk| disk.rename("b", "a"), |disk| disk.sync("a")];
    for execute in executions {
        continued.disk = std::sync::Arc::new(continued.disk).continued();
        assert!(continued.disk.log().is_empty());
        [&mut whole, &mut continued].into_iter().for_each(execute);
        assert!(whole.crash_states().len() > 1);
        assert_eq!(continued.crash_states(), whole.crash_states());
    }
}
