//! What holds for any program. The seed is fixed, so every run tries the same ones.

use std::collections::BTreeSet;

use crate::sim::disk::{Disk, DiskModel, Errno, FileKind, InodeId, Settings};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::{CREATE, Fixture, MODELS, NOW, READ, describe};

const BEFORE: &str = "a/ a/a/ a/a/b=one a/b=two b/ c=three";
const PATHS: &[&str] = &[".", "a", "b", "c", "d", "a/a", "a/b", "b/a", "b/b", "d/a", "a/a/b", "b/a/b"];

type Path = &'static str;

#[derive(Clone, Debug)]
enum Call {
    Write(Path, u64, String),
    Resize(Path, u64),
    Sync(Path),
    Mkdir(Path),
    Rmdir(Path),
    Unlink(Path),
    Link(Path, Path),
    Symlink(Path),
    Rename(Path, Path),
}

fn path() -> impl Strategy<Value = Path> {
    select(PATHS)
}

/// The calls that cannot destroy a file, but for a rename onto one.
fn rearrangement() -> impl Strategy<Value = Call> {
    prop_oneof![
        1 => path().prop_map(Call::Sync),
        2 => path().prop_map(Call::Mkdir),
        2 => path().prop_map(Call::Rmdir),
        8 => (path(), path()).prop_map(|(from, to)| Call::Rename(from, to)),
    ]
}

fn call() -> impl Strategy<Value = Call> {
    let offset = || select(&[0, 1, 3, 510, 512][..]);
    prop_oneof![
        8 => rearrangement(),
        5 => (path(), offset(), "[xy\0]{1,3}").prop_map(|(path, at, text)| Call::Write(path, at, text)),
        2 => (path(), offset()).prop_map(|(path, len)| Call::Resize(path, len)),
        2 => path().prop_map(Call::Unlink),
        2 => (path(), path()).prop_map(|(from, to)| Call::Link(from, to)),
        1 => path().prop_map(Call::Symlink),
    ]
}

fn model() -> impl Strategy<Value = DiskModel> {
    select(&MODELS[..])
}

impl Call {
    /// Many random calls are refused, which is fine. Files are left open, so that some outlive their names.
    fn attempt(&self, Fixture { disk, root }: &mut Fixture) {
        let root = *root;
        let _: Result<(), Errno> = match *self {
            Self::Write(path, offset, ref text) => disk
                .open(root, path, CREATE, NOW)
                .and_then(|file| disk.write_at(file, offset, text.as_bytes(), NOW).map(drop)),
            Self::Resize(path, len) => {
                disk.open(root, path, READ, NOW).and_then(|file| disk.set_len(file, len, NOW))
            }
            Self::Sync(path) => disk.open(root, path, READ, NOW).and_then(|inode| disk.sync(inode, NOW)),
            Self::Mkdir(path) => disk.create_dir(root, path, NOW),
            Self::Rmdir(path) => disk.remove_dir(root, path, NOW),
            Self::Unlink(path) => disk.unlink(root, path, NOW),
            Self::Link(from, to) => disk.link(root, from, root, to, NOW),
            Self::Symlink(path) => disk.symlink("c", root, path, NOW),
            Self::Rename(from, to) => disk.rename(root, from, root, to, NOW),
        };
    }
}

fn run(mut it: Fixture, calls: &[Call]) -> Fixture {
    calls.iter().for_each(|call| call.attempt(&mut it));
    it
}

/// Builds the same tree afresh. A leaked inode, a wrong link count or a stale fingerprint would differ.
fn assert_well_formed(disk: &Disk, root: InodeId) {
    let mut copy = Fixture::new(Settings::default());
    let entries: Vec<_> = disk.walk(root).collect();
    for (path, inode, kind) in &entries {
        let (first, ..) = entries.iter().find(|(_, other, _)| other == inode).unwrap();
        match kind {
            _ if first != path => copy.disk.link(root, first, root, path, NOW).unwrap(),
            FileKind::Directory => copy.mkdir(path),
            FileKind::Symlink => {
                copy.disk.symlink(disk.read_link(root, path).unwrap(), root, path, NOW).unwrap()
            }
            FileKind::File => copy.put(path, str::from_utf8(&disk.read_all(*inode).unwrap()).unwrap()),
        }
    }
    assert_eq!((disk.fingerprint(), disk.used_bytes()), (copy.disk.fingerprint(), copy.disk.used_bytes()));
    for (path, inode, _) in &entries {
        assert_eq!(disk.stat(*inode).unwrap().links, copy.disk.stat_at(root, path, false).unwrap().links);
    }
}

fn count_files(disk: &Disk, root: InodeId) -> usize {
    disk.walk(root).filter(|(.., kind)| *kind == FileKind::File).count()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_file_behaves_like_a_vector(edits in vec((0..2_000_usize, prop::option::of(1..1_200_usize)), 1..10)) {
        let mut it = Fixture::new(Settings::default());
        let file = it.open("f", CREATE).unwrap();
        let mut expected = Vec::new();
        for (byte, (offset, len)) in (0..).zip(edits) {
            if let Some(len) = len {
                it.disk.write_at(file, offset as u64, &vec![byte; len], NOW).unwrap();
                expected.resize(expected.len().max(offset + len), 0);
                expected[offset..offset + len].fill(byte);
            } else {
                it.disk.set_len(file, offset as u64, NOW).unwrap();
                expected.resize(offset, 0);
            }
        }
        prop_assert_eq!(it.disk.read_all(file).unwrap(), expected);
        assert_well_formed(&it.disk, it.root);
    }

    #[test]
    fn a_kill_leaves_what_the_guest_saw(model in model(), calls in vec(call(), 0..40)) {
        let mut it = Fixture::seeded(model, BEFORE);
        let mut seen = Vec::new();
        for call in calls {
            call.attempt(&mut it);
            seen.push((it.disk.position(), it.describe()));
        }
        let mut replay = it.disk.replay();
        for (position, expected) in seen {
            replay.advance_to(position);
            prop_assert_eq!(&describe(&replay.after_kill(), it.root), &expected);
            prop_assert_eq!(&describe(&replay.power_loss().state(u64::MAX), it.root), &expected);
        }
        assert_well_formed(&replay.after_kill(), it.root);
    }

    #[test]
    fn any_choice_is_well_formed(model in model(), calls in vec(call(), 0..60), choices: [u64; 4]) {
        let it = run(Fixture::seeded(model, BEFORE), &calls);
        let loss = it.disk.power_loss();
        choices.into_iter().for_each(|choice| assert_well_formed(&loss.state(choice), it.root));
    }

    #[test]
    fn listing_finds_what_trying_every_choice_finds(model in model(), calls in vec(call(), 0..14)) {
        let it = run(Fixture::seeded(model, BEFORE), &calls);
        let loss = it.disk.power_loss();
        prop_assume!(loss.upper_bound() <= 100);
        let tried: BTreeSet<_> =
            (0..loss.upper_bound()).map(|choice| describe(&loss.state(choice), it.root)).collect();
        prop_assert_eq!(it.crash_states(), tried);
        for (choice, disk) in loss.states(u64::MAX) {
            prop_assert_eq!(loss.state(choice).fingerprint(), disk.fingerprint());
        }
    }

    #[test]
    fn moves_lose_no_file(model in model(), calls in vec(rearrangement(), 0..60), choices: [u64; 16]) {
        let it = run(Fixture::seeded(model, "a/ a/a/ a/a/b=only b/"), &calls);
        let loss = it.disk.power_loss();
        for choice in choices {
            prop_assert_eq!(count_files(&loss.state(choice), it.root), 1);
        }
    }

    #[test]
    fn syncing_everything_leaves_one_state(model in model(), calls in vec(call(), 0..40)) {
        let mut it = run(Fixture::seeded(model, BEFORE), &calls);
        let inodes: Vec<_> = it.disk.walk(it.root).map(|(_, inode, _)| inode).chain([it.root]).collect();
        inodes.into_iter().for_each(|inode| it.disk.sync(inode, NOW).unwrap());
        prop_assert_eq!(it.disk.power_loss().upper_bound(), 1);
        prop_assert_eq!(it.crash_states(), BTreeSet::from([it.describe()]));
    }

    #[test]
    fn a_short_history_only_rules_states_out(history_limit in 0..1_500_u64, calls in vec(call(), 0..16)) {
        let full = run(Fixture::new(Settings::default()), &calls);
        prop_assume!(full.disk.power_loss().upper_bound() <= 300);
        let short = run(Fixture::new(Settings { history_limit, ..Settings::default() }), &calls);
        let states = short.crash_states();
        prop_assert!(states.contains(&full.describe()) && states.is_subset(&full.crash_states()));
    }
}
