//! What a guest cannot make the disk do to its host.

use crate::sim::disk::{DiskModel, Errno, Settings};

use super::{CREATE, Fixture, NOW, READ};

#[test]
fn a_full_disk_stores_a_prefix() {
    let mut it = Fixture::new(Settings { size_limit: 1_000, ..Settings::default() });
    let file = it.open("f", CREATE).unwrap();
    let room = 1_000 - it.disk.used_bytes() as usize;
    assert_eq!(it.disk.append(file, &[1; 1_000], NOW), Ok(room));
    assert_eq!(it.disk.append(file, b"more", NOW), Err(Errno::NoSpace));
    assert_eq!(it.disk.create_dir(it.root, "d", NOW), Err(Errno::NoSpace));
    assert_eq!(it.disk.link(it.root, "f", it.root, "g", NOW), Err(Errno::NoSpace));
    assert_eq!(it.disk.write_at(file, 0, b"in place", NOW), Ok(8));
    it.disk.set_len(file, 0, NOW).unwrap();
    it.mkdir("d");
}

#[test]
fn huge_offsets_are_refused_or_cheap() {
    const TERABYTE: u64 = 1 << 40;
    let mut it = Fixture::new(Settings::default());
    let file = it.open("f", CREATE).unwrap();
    for (offset, error) in
        [(TERABYTE, Errno::NoSpace), (1 << 50, Errno::FileTooLarge), (u64::MAX, Errno::Invalid)]
    {
        assert_eq!(it.disk.set_len(file, offset, NOW), Err(error));
        assert_eq!(it.disk.write_at(file, offset, b"x", NOW), Err(error));
    }
    assert_eq!(it.disk.read_at(file, u64::MAX, &mut [0]), Err(Errno::Invalid));

    let mut it = Fixture::new(Settings { size_limit: u64::MAX, ..Settings::default() });
    let file = it.open("f", CREATE).unwrap();
    it.disk.write_at(file, TERABYTE, b"x", NOW).unwrap();
    let mut buffer = [1; 3];
    assert_eq!(it.disk.read_at(file, TERABYTE - 1, &mut buffer), Ok(2));
    assert_eq!(buffer, [0, b'x', 1]);
    assert_eq!(it.disk.power_loss().states(100).count(), 4);
}

#[test]
fn endless_overwriting_keeps_a_bounded_history() {
    let mut it = Fixture::new(Settings { history_limit: 4_096, ..Settings::default() });
    for version in 0..1_000 {
        it.put("f", &format!("{version:04}"));
    }
    assert_eq!(it.disk.position(), 2_000);
    assert!(it.disk.log().len() < 32);
    let oldest = it.disk.power_loss().state(0).read_file(it.root, "f").unwrap();
    assert!(oldest.is_empty() || oldest.starts_with(b"099") || oldest == [0; 4], "{oldest:?}");
    assert!(it.disk.power_loss().upper_bound() < 100);
}

#[test]
fn files_whose_removal_is_unsynced_do_not_pile_up() {
    let mut it = Fixture::new(Settings { size_limit: 10_000, ..Settings::default() });
    for name in (0..100).map(|number| number.to_string()) {
        it.put(&name, &"x".repeat(5_000));
        it.sync(&name);
        it.disk.unlink(it.root, &name, NOW).unwrap();
    }
    assert!(it.disk.power_loss().state(0).used_bytes() <= 20_001);
}

#[test]
fn a_deep_tree_needs_no_deep_stack() {
    let mut it = Fixture::seeded(DiskModel::Posix, "");
    let empty = it.disk.used_bytes();
    let mut deepest = it.root;
    for _ in 0..5_000 {
        it.disk.create_dir(deepest, "d", NOW).unwrap();
        if deepest != it.root {
            it.disk.sync(deepest, NOW).unwrap();
        }
        deepest = it.disk.open(deepest, "d", READ, NOW).unwrap();
    }
    it.rename("d", "e");
    let on_a_small_stack = std::thread::Builder::new().stack_size(128 << 10).spawn(move || {
        let loss = it.disk.power_loss();
        assert_eq!(loss.state(0).used_bytes(), empty);
        assert_eq!(loss.state(u64::MAX).walk(it.root).count(), 5_000);
    });
    on_a_small_stack.unwrap().join().unwrap();
}
