//! Granted folders: copied onto the simulated disk once, and exported from it on request.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Disk, FolderError, InodeId, Settings};
use super::machine::SEEDED_AT;
use crate::Error;
use crate::scenario::{Dir, Scenario};

/// A host folder's copy on the simulated disk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Folder {
    /// Where it was copied from.
    pub host: PathBuf,
    /// The host folder's own name, with a number added if another has it too.
    pub name: String,
    /// Its directory on the disk.
    pub root: InodeId,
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

pub(super) struct Seeded {
    pub(super) disk: Disk,
    pub(super) folders: Vec<Folder>,
}

impl Seeded {
    /// Also returns each guest's grants. Folders that overlap on the host overlap on the disk.
    pub(super) fn import(scenario: &Scenario) -> Result<(Self, Vec<Vec<Grant>>), Error> {
        let settings =
            Settings { model: scenario.disk_model, size_limit: scenario.max_disk.0, ..Settings::default() };
        let mut seeded = Self { disk: Disk::new(settings), folders: Vec::new() };
        let resolve = |dir: &Dir| {
            dir.host.canonicalize().map_err(|reason| Error::Folder { path: dir.host.clone(), reason })
        };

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
            let missing =
                || Error::Folder { path: dir.host.clone(), reason: std::io::ErrorKind::NotFound.into() };
            let root = seeded.find(&resolve(dir)?).ok_or_else(missing)?;
            Ok(Grant { path: dir.guest.as_str().into(), root, writable, is_decoy: false })
        };
        let grants = scenario
            .guests
            .iter()
            .map(|guest| guest.folders().map(grant).collect())
            .collect::<Result<_, Error>>()?;
        Ok((seeded, grants))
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

    fn find(&self, host: &Path) -> Option<InodeId> {
        self.folders.iter().find_map(|folder| {
            let parts: Option<Vec<_>> =
                host.strip_prefix(&folder.host).ok()?.iter().map(|part| part.to_str()).collect();
            self.disk
                .stat_at(folder.root, &format!("./{}", parts?.join("/")), false)
                .ok()
                .map(|stat| stat.inode)
        })
    }

    pub(super) fn export(&self, disk: &Disk, destination: &Path) -> Result<(), FolderError> {
        self.folders.iter().try_for_each(|folder| disk.export(folder.root, &destination.join(&folder.name)))
    }
}
