//! The simulated disk, call by call and crash by crash.

mod calls;
mod folders;
mod limits;
mod litmus;
mod properties;

use std::collections::BTreeSet;

use crate::sim::disk::{Disk, DiskModel, Errno, FileKind, InodeId, OpenOptions, Settings};

const NOW: u64 = 1_000;
const MODELS: [DiskModel; 2] = [DiskModel::Linux, DiskModel::Posix];

const READ: OpenOptions = OpenOptions {
    follow: true,
    create: false,
    exclusive: false,
    truncate: false,
    directory: false,
    write: false,
};
const CREATE: OpenOptions = OpenOptions { create: true, ..READ };
const REPLACE: OpenOptions = OpenOptions { truncate: true, ..CREATE };

/// A disk with one root, and shorthands for calls that are expected to succeed.
#[derive(Clone)]
struct Fixture {
    disk: Disk,
    root: InodeId,
}

impl Fixture {
    fn new(settings: Settings) -> Self {
        let mut disk = Disk::new(settings);
        Self { root: disk.add_root(NOW), disk }
    }

    /// Starts with durable entries, written as [`describe`] writes them.
    fn seeded(model: DiskModel, entries: &str) -> Self {
        let mut fixture = Self::new(Settings { model, ..Settings::default() });
        for entry in entries.split_whitespace() {
            if let Some((path, text)) = entry.split_once('=') {
                fixture.put(path, text);
            } else if let Some((path, target)) = entry.split_once("->") {
                fixture.disk.symlink(target, fixture.root, path, NOW).unwrap();
            } else {
                fixture.mkdir(entry);
            }
        }
        fixture.disk.settle();
        fixture
    }

    fn open(&mut self, path: &str, options: OpenOptions) -> Result<InodeId, Errno> {
        self.disk.open(self.root, path, options, NOW)
    }

    fn with<R>(
        &mut self,
        path: &str,
        options: OpenOptions,
        call: impl FnOnce(&mut Disk, InodeId) -> Result<R, Errno>,
    ) -> R {
        let inode = self.open(path, options).unwrap();
        let result = call(&mut self.disk, inode).unwrap();
        self.disk.close(inode);
        result
    }

    fn put(&mut self, path: &str, text: &str) {
        self.with(path, REPLACE, |disk, file| disk.append(file, text.as_bytes(), NOW));
    }

    fn write(&mut self, path: &str, offset: u64, text: &str) {
        self.with(path, READ, |disk, file| disk.write_at(file, offset, text.as_bytes(), NOW));
    }

    fn sync(&mut self, path: &str) {
        self.with(path, READ, |disk, inode| disk.sync(inode, NOW));
    }

    fn mkdir(&mut self, path: &str) {
        self.disk.create_dir(self.root, path, NOW).unwrap();
    }

    fn rename(&mut self, from: &str, to: &str) {
        self.disk.rename(self.root, from, self.root, to, NOW).unwrap();
    }

    fn describe(&self) -> String {
        describe(&self.disk, self.root)
    }

    /// Every state that a power loss can leave now.
    fn crash_states(&self) -> BTreeSet<String> {
        let loss = self.disk.power_loss();
        let mut states = loss.states(loss.upper_bound());
        let listed: Vec<_> = states.by_ref().map(|(_, disk)| describe(&disk, self.root)).collect();
        assert!(states.is_complete());
        let distinct = BTreeSet::from_iter(listed.clone());
        assert_eq!(distinct.len(), listed.len(), "a state was listed twice");
        distinct
    }
}

/// A tree on one line, such as `dir/ dir/file=text link->dir`. A zero byte shows as `0`.
fn describe(disk: &Disk, root: InodeId) -> String {
    let entries = disk.walk(root).map(|(path, inode, kind)| match kind {
        FileKind::Directory => format!("{path}/"),
        FileKind::Symlink => format!("{path}->{}", disk.read_link(root, &path).unwrap()),
        FileKind::File => {
            format!("{path}={}", String::from_utf8(disk.read_all(inode).unwrap()).unwrap().replace('\0', "0"))
        }
    });
    entries.collect::<Vec<_>>().join(" ")
}
