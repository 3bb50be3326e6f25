//! Importing and exporting real folders.

use std::fs;

use crate::sim::disk::{Disk, DiskModel, FolderError, Settings};
use tempfile::tempdir;

use super::{Fixture, NOW};

#[test]
fn a_round_trip_keeps_contents_and_makes_them_durable() {
    let mut it = Fixture::seeded(DiskModel::Posix, "b/ b/empty= b/hollow/ sparse=start a=text");
    it.write("sparse", 100_000, "end");
    let scratch = tempdir().unwrap();
    let folder = scratch.path().join("new/folder");
    it.disk.export(it.root, &folder).unwrap();
    assert_eq!(fs::read(folder.join("a")).unwrap(), b"text");

    let mut disk = Disk::new(Settings::default());
    let root = disk.import(&folder, 5).unwrap();
    assert_eq!(disk.fingerprint(), it.disk.fingerprint());
    assert_eq!(disk.power_loss().upper_bound(), 1);
    let stats = ["a", "b", "sparse"].map(|path| disk.stat_at(root, path, false).unwrap());
    assert_eq!(stats.map(|stat| (stat.inode.number(), stat.modified)), [(2, 5), (3, 5), (4, 5)]);
}

#[test]
fn a_failed_import_names_the_path_and_changes_nothing() {
    let scratch = tempdir().unwrap();
    let (big, missing) = (scratch.path().join("big"), scratch.path().join("missing"));
    fs::write(&big, [1; 2_000]).unwrap();
    let mut disk = Disk::new(Settings { size_limit: 1_000, ..Settings::default() });
    assert!(
        matches!(disk.import(scratch.path(), NOW), Err(FolderError::TooLarge { path, .. }) if path == big)
    );
    assert!(
        matches!(disk.import(&missing, NOW), Err(FolderError::Unreadable { path, .. }) if path == missing)
    );
    assert_eq!(disk.used_bytes(), 0);
}

#[test]
fn export_overwrites_nothing() {
    let it = Fixture::seeded(DiskModel::Linux, "f=new");
    let scratch = tempdir().unwrap();
    let file = scratch.path().join("f");
    fs::write(&file, "mine").unwrap();
    for destination in [scratch.path(), &file] {
        assert!(matches!(it.disk.export(it.root, destination), Err(FolderError::Occupied { .. })));
    }
    assert_eq!(fs::read(file).unwrap(), b"mine");
}

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::symlink;
    use std::os::unix::net::UnixListener;

    use crate::sim::disk::Errno;

    use super::*;

    #[test]
    fn links_are_copied_and_never_followed() {
        let (outside, source, copy) = (tempdir().unwrap(), tempdir().unwrap(), tempdir().unwrap());
        symlink(outside.path(), source.path().join("out")).unwrap();
        fs::write(source.path().join("a"), "x").unwrap();
        fs::hard_link(source.path().join("a"), source.path().join("b")).unwrap();

        let mut disk = Disk::new(Settings::default());
        let root = disk.import(source.path(), NOW).unwrap();
        assert_eq!(disk.stat_at(root, "out", true), Err(Errno::NotPermitted));
        assert_eq!(disk.stat_at(root, "a", true), disk.stat_at(root, "b", true));
        assert!(matches!(disk.export(root, &source.path().join("out/")), Err(FolderError::Occupied { .. })));

        disk.export(root, copy.path()).unwrap();
        assert_eq!(fs::read_link(copy.path().join("out")).unwrap(), outside.path());
        fs::write(copy.path().join("a"), "shared").unwrap();
        assert_eq!(fs::read(copy.path().join("b")).unwrap(), b"shared");
        assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    }

    #[test]
    fn a_special_file_is_refused() {
        let source = tempdir().unwrap();
        let socket = source.path().join("socket");
        UnixListener::bind(&socket).unwrap();
        let result = Disk::new(Settings::default()).import(source.path(), NOW);
        assert!(matches!(result, Err(FolderError::Special { path }) if path == socket));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_name_that_is_not_utf8_is_refused() {
        use std::os::unix::ffi::OsStrExt;

        let source = tempdir().unwrap();
        let file = source.path().join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
        fs::write(&file, "").unwrap();
        let result = Disk::new(Settings::default()).import(source.path(), NOW);
        assert!(matches!(result, Err(FolderError::NotUtf8 { path }) if path == file));
    }
}
