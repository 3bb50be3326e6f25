//! Granted folders: copied onto the simulated disk once, and exported from it on request.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::disk::{Disk, FolderError, InodeId, Settings, Stat, Timestamp};
use super::machine::SEEDED_AT;
use crate::Error;
use crate::lifecycle::GuestId;
use crate::scenario::{Dir, Scenario, locate};

/// A host folder's copy on the simulated disk.
#[derive(Clone)]
struct Folder {
    host: PathBuf,
    /// The host folder's own name, with a number added if another has it too.
    name: String,
    root: InodeId,
}

/// A folder as one guest sees it.
#[derive(Clone, Debug)]
pub(super) struct Grant {
    pub(super) path: Arc<str>,
    pub(super) root: InodeId,
    pub(super) writable: bool,
    /// Nobody granted it. It is there to learn which paths a guest would have wanted.
    pub(super) is_decoy: bool,
}

impl Grant {
    pub(super) fn decoy(disk: &mut Disk) -> Self {
        Self { path: "/".into(), root: disk.add_root(SEEDED_AT), writable: false, is_decoy: true }
    }
}

#[derive(Clone)]
pub(crate) struct Seeded {
    pub(crate) disk: Disk,
    folders: Vec<Folder>,
    /// Those of each guest.
    pub(super) grants: Vec<Vec<Grant>>,
}

impl Seeded {
    /// Folders that overlap on the host overlap on the disk.
    pub(crate) fn import(scenario: &Scenario) -> Result<Self, Error> {
        let settings =
            Settings { model: scenario.disk_model, size_limit: scenario.max_disk.0, ..Settings::default() };
        let mut seeded = Self { disk: Disk::new(settings), folders: Vec::new(), grants: Vec::new() };
        // In the scenario's order, since the order of the hosts' paths differs between machines.
        let hosts = scenario.guests.iter().flat_map(|guest| guest.folders()).map(|(dir, _)| resolve(dir));
        let hosts: Vec<_> = hosts.collect::<Result<_, _>>()?;
        let distinct: std::collections::BTreeSet<_> = hosts.iter().map(PathBuf::as_path).collect();
        for host in
            hosts.iter().filter(|host| !host.ancestors().skip(1).any(|outer| distinct.contains(outer)))
        {
            seeded.add(host)?;
        }

        let grant = |(dir, writable): (&Dir, bool)| {
            let root = seeded.find(&seeded.disk, &resolve(dir)?).ok_or_else(|| missing(dir))?.inode;
            Ok(Grant { path: dir.guest.as_str().into(), root, writable, is_decoy: false })
        };
        let grants = scenario
            .guests
            .iter()
            .map(|guest| guest.folders().map(grant).collect())
            .collect::<Result<_, Error>>()?;
        Ok(Self { grants, ..seeded })
    }

    /// The directory on the disk, and the path from it, of one of a guest's paths.
    pub(crate) fn locate<'a>(&self, guest: GuestId, path: &'a str) -> Option<(InodeId, &'a str)> {
        locate(self.grants.get(guest)?.iter().map(|grant| (&*grant.path, grant.root)), path)
    }

    /// Where a granted folder is within an [export](Self::export).
    pub(crate) fn exported_path(&self, dir: &Dir) -> Result<PathBuf, Error> {
        let host = resolve(dir)?;
        let mut paths = self
            .folders
            .iter()
            .filter_map(|folder| Some(Path::new(&folder.name).join(host.strip_prefix(&folder.host).ok()?)));
        paths.next().ok_or_else(|| missing(dir))
    }

    /// The time since a file on `disk` was last changed, by its path on the host.
    pub(super) fn age_of(&self, disk: &Disk, date: Timestamp, host: &Path) -> Option<Duration> {
        self.find(disk, host).map(|stat| Duration::from_nanos(date.saturating_sub(stat.modified)))
    }

    fn add(&mut self, host: &Path) -> Result<(), FolderError> {
        if self.folders.iter().all(|folder| folder.host != host) {
            let own = host.file_name().map_or("root".into(), |name| name.to_string_lossy().into_owned());
            let mut names = [own.clone()].into_iter().chain((2..).map(|number| format!("{own}-{number}")));
            let name =
                names.find(|name| self.folders.iter().all(|folder| folder.name != *name)).unwrap_or_default();
            self.folders.push(Folder { host: host.into(), name, root: self.disk.import(host, SEEDED_AT)? });
        }
        Ok(())
    }

    fn find(&self, disk: &Disk, host: &Path) -> Option<Stat> {
        self.folders.iter().find_map(|folder| {
            let parts: Option<Vec<_>> =
                host.strip_prefix(&folder.host).ok()?.iter().map(|part| part.to_str()).collect();
            disk.stat_at(folder.root, &format!("./{}", parts?.join("/")), false).ok()
        })
    }

    pub(crate) fn export(&self, disk: &Disk, destination: &Path) -> Result<(), FolderError> {
        self.folders.iter().try_for_each(|folder| disk.export(folder.root, &destination.join(&folder.name)))
    }
}

fn resolve(dir: &Dir) -> Result<PathBuf, Error> {
    dir.host.canonicalize().map_err(|reason| Error::Folder { path: dir.host.clone(), reason })
}

fn missing(dir: &Dir) -> Error {
    Error::Folder { path: dir.host.clone(), reason: std::io::ErrorKind::NotFound.into() }
}
