//! Results and error codes, as `wasmtime-wasi` gives them on Linux.

use crate::sim::disk::Errno::*;
use crate::sim::disk::{Change, Disk, DiskModel, Entry, FileKind, NewInode, OpenOptions};

use super::{CREATE, Fixture, NOW, READ};

fn fixture() -> Fixture {
    let entries = "d/ d/in=x d/sub/ empty/ f=text dangling->gone loop->loop out->../f to_d->d to_f->f";
    Fixture::seeded(DiskModel::Linux, entries)
}

#[test]
fn open() {
    let no_follow = OpenOptions { follow: false, ..READ };
    let exclusive = OpenOptions { exclusive: true, ..CREATE };
    let directory = OpenOptions { directory: true, ..READ };
    let (long_name, long_path) = ("n".repeat(256), "./".repeat(2048));
    for (path, options, expected) in [
        ("d/sub/..//./in", READ, Ok("d/in")),
        ("to_d/", no_follow, Ok("d")),
        ("dangling", CREATE, Ok("gone")),
        ("", READ, Err(NoEntry)),
        ("f\0", READ, Err(Invalid)),
        ("/f", READ, Err(NotPermitted)),
        ("d/../..", READ, Err(NotPermitted)),
        ("out", READ, Err(NotPermitted)),
        ("f/", READ, Err(NotDirectory)),
        ("to_f/.", READ, Err(NotDirectory)),
        ("f", directory, Err(NotDirectory)),
        ("loop", READ, Err(Loop)),
        ("to_f", no_follow, Err(Loop)),
        ("new/", CREATE, Err(IsDirectory)),
        ("d", OpenOptions { write: true, ..READ }, Err(IsDirectory)),
        ("dangling", exclusive, Err(Exists)),
        ("new", OpenOptions { create: true, ..directory }, Err(Invalid)),
        (&long_name, CREATE, Err(NameTooLong)),
        (&long_path, READ, Err(NameTooLong)),
    ] {
        let mut it = fixture();
        assert_eq!(it.open(path, options), expected.map(|same| it.open(same, READ).unwrap()), "{path:?}");
    }
}

#[test]
fn rename() {
    for (from, to, expected) in [
        ("d/", "empty/", Ok(())),
        ("f", "f", Ok(())),
        ("f", "new/", Err(NotDirectory)),
        ("d", "f", Err(NotDirectory)),
        ("f", "empty", Err(IsDirectory)),
        ("empty", "d", Err(NotEmpty)),
        ("d/in", "d", Err(NotEmpty)),
        ("d", "d/sub/new", Err(Invalid)),
        ("d/.", "new", Err(Busy)),
        ("gone", "new", Err(NoEntry)),
        ("f", "../f", Err(NotPermitted)),
    ] {
        let Fixture { mut disk, root } = fixture();
        assert_eq!(disk.rename(root, from, root, to, NOW), expected, "{from} to {to}");
    }
}

#[test]
fn other_calls_on_names() {
    let Fixture { mut disk, root } = fixture();
    assert_eq!(disk.create_dir(root, "dangling/", NOW), Err(Exists));
    assert_eq!(disk.remove_dir(root, "d", NOW), Err(NotEmpty));
    assert_eq!(disk.remove_dir(root, "empty/", NOW), Err(Invalid));
    assert_eq!(disk.remove_dir(root, "to_d", NOW), Err(NotDirectory));
    assert_eq!(disk.unlink(root, "d/", NOW), Err(IsDirectory));
    assert_eq!(disk.unlink(root, "f/", NOW), Err(NotDirectory));
    assert_eq!(disk.link(root, "d", root, "new", NOW), Err(NotPermitted));
    assert_eq!(disk.link(root, "f", root, "new/", NOW), Err(NoEntry));
    assert_eq!(disk.symlink("/f", root, "new", NOW), Err(NotPermitted));
    assert_eq!(disk.symlink("", root, "new", NOW), Err(NoEntry));
    assert_eq!(disk.read_link(root, "f"), Err(Invalid));
    assert_eq!(disk.stat_at(root, "to_d/", false).unwrap().kind, FileKind::Symlink);
    assert_eq!(disk.stat_at(root, "d", false).unwrap().links, 3);
    assert_eq!(disk.log(), []);
}

#[test]
fn an_unlinked_file_lives_until_its_last_close() {
    let mut it = fixture();
    let used = it.disk.used_bytes();
    let file = it.open("new", CREATE).unwrap();
    it.open("new", READ).unwrap();
    it.disk.unlink(it.root, "new", NOW).unwrap();
    it.disk.close(file);
    it.disk.write_at(file, 2, b"kept", NOW).unwrap();
    assert_eq!(it.disk.read_all(file).unwrap(), b"\0\0kept");
    assert_eq!(it.disk.stat(file).unwrap().links, 0);
    it.disk.close(file);
    assert_eq!((it.disk.stat(file), it.disk.used_bytes()), (Err(BadDescriptor), used));
}

#[test]
fn a_removed_directory_stays_empty() {
    let mut it = fixture();
    let removed = it.open("empty", READ).unwrap();
    it.disk.remove_dir(it.root, "empty", NOW).unwrap();
    assert_eq!(it.disk.open(removed, "new", CREATE, NOW), Err(NoEntry));
    assert_eq!(it.disk.rename(it.root, "f", removed, "f", NOW), Err(NoEntry));
    assert_eq!(it.disk.open(removed, ".", READ, NOW), Ok(removed));
    assert_eq!(it.disk.read_dir(removed).unwrap().count(), 0);
}

#[test]
fn timestamps() {
    let mut it = fixture();
    let times =
        |disk: &Disk, inode| disk.stat(inode).map(|stat| (stat.accessed, stat.modified, stat.changed));
    let file = it.open("f", READ).unwrap();
    it.disk.append(file, b"!", 2_000).unwrap();
    assert_eq!(times(&it.disk, file), Ok((NOW, 2_000, 2_000)));
    it.disk.set_times_at(it.root, "to_f", true, Some(7), None, 3_000).unwrap();
    assert_eq!(times(&it.disk, file), Ok((7, 2_000, 3_000)));
    it.disk.rename(it.root, "f", it.root, "g", 4_000).unwrap();
    assert_eq!(times(&it.disk, file), Ok((7, 2_000, 4_000)));
    assert_eq!(times(&it.disk, it.root), Ok((NOW, 4_000, 4_000)));
}

#[test]
fn roots_and_clones_are_independent() {
    fn shareable(_: &(impl Send + Sync)) {}
    let mut it = Fixture::seeded(DiskModel::Linux, "f=old");
    let mut other = it.clone();
    other.root = other.disk.add_root(NOW);
    other.put("f", "other");
    it.put("f", "new");
    assert_eq!([it.describe(), other.describe()], ["f=new", "f=other"]);
    assert_eq!(other.disk.read_file(it.root, "f").unwrap(), b"old");
    shareable(&(it.disk.power_loss(), it.disk));
}

#[test]
fn the_log_says_what_was_done() {
    let mut it = fixture();
    let replaced = it.open("f", READ).ok();
    it.put("t", "new");
    it.sync("t");
    it.rename("t", "f");
    let inode = it.open("f", READ).unwrap();
    let entry = |name: &str| Entry { directory: it.root, name: name.into() };
    assert_eq!(
        it.disk.log().iter().map(|effect| effect.change.clone()).collect::<Vec<_>>(),
        [
            Change::Created { inode, entry: entry("t"), new: NewInode::File },
            Change::Written { inode, offset: 0, data: b"new"[..].into(), old_len: 0 },
            Change::Synced { inode },
            Change::Renamed { inode, from: entry("t"), to: entry("f"), replaced },
        ]
    );
}
