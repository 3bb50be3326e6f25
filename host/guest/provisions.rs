//! What each life of a guest is handed, gathered once before a run.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use bytes::Bytes;

use crate::Error;
use crate::scenario::{Dir, Guest, Variable, locate};

const MAX_STDIN_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug)]
pub(crate) struct Provisions {
    /// With the program's name first.
    pub(crate) arguments: Vec<String>,
    pub(crate) environment: Vec<(String, String)>,
    pub(crate) stdin: Option<Bytes>,
    /// Each granted folder's path in the guest, and its one true path on the host.
    folders: Vec<(String, PathBuf)>,
}

impl Provisions {
    /// Also checks that every granted folder is there.
    pub(crate) fn gather(guest: &Guest) -> Result<Self, Error> {
        let resolve =
            |(dir, _): (&Dir, bool)| match fs::read_dir(&dir.host).and_then(|_| dir.host.canonicalize()) {
                Ok(host) => Ok((dir.guest.clone(), host)),
                Err(reason) => Err(Error::Folder { path: dir.host.clone(), reason }),
            };
        let folders = guest.folders().map(resolve).collect::<Result<_, _>>()?;
        // Only the file's name, so that the guest learns nothing of the host's layout.
        let program = guest.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let stdin = guest
            .stdin
            .as_ref()
            .map(|path| read_stdin(path).map_err(|reason| Error::Stdin { path: path.clone(), reason }));
        Ok(Self {
            arguments: [program].into_iter().chain(guest.args.iter().cloned()).collect(),
            environment: environment(&guest.env),
            stdin: stdin.transpose()?,
            folders,
        })
    }

    /// Where one of the guest's paths is on the host, by its spelling alone. One with `..` in it is not followed.
    pub(super) fn host_path(&self, path: &str) -> Option<PathBuf> {
        let (host, relative) = locate(self.folders.iter().map(|(guest, host)| (guest.as_str(), host)), path)?;
        let stays_inside = Path::new(relative)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        stays_inside.then(|| host.join(relative).components().collect())
    }
}

/// The last setting of a name wins. One that is passed on from the host, which lacks it, stays unset.
fn environment(variables: &[Variable]) -> Vec<(String, String)> {
    let mut seen = std::collections::HashSet::new();
    let latest = variables.iter().rev().filter(|variable| seen.insert(&variable.name));
    let value = |Variable { name, value }: &Variable| {
        Some((name.clone(), value.clone().or_else(|| std::env::var(name).ok())?))
    };
    let mut environment: Vec<_> = latest.filter_map(value).collect();
    environment.reverse();
    environment
}

fn read_stdin(path: &Path) -> io::Result<Bytes> {
    let file = File::open(path)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > MAX_STDIN_BYTES
        || file.take(MAX_STDIN_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_STDIN_BYTES
    {
        return Err(io::Error::other("it is larger than 1GiB"));
    }
    Ok(bytes.into())
}
