//! The queue that a lock has across all the winddown processes of a machine.
//!
//! Each claim is a file, named by its lock and its ticket, on which its process holds an OS lock. A claim
//! is granted once no earlier file of its lock is still locked. The OS unlocks the files of a process
//! that dies, however it dies, so nothing here can go stale.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use crate::lifecycle::Ticket;
use crate::{lock, private_folder};

const MAX_HOLDER_BYTES: u64 = 512;

pub(crate) struct Tickets {
    folder: PathBuf,
    /// Whether the folder is the default, which anyone could have made first.
    is_default: bool,
    held: Mutex<HashMap<Ticket, Held>>,
}

struct Held {
    prefix: String,
    path: PathBuf,
    _locked: File,
}

impl Drop for Held {
    fn drop(&mut self) {
        // If this fails, the next claim finds the file unlocked and removes it.
        let _ = fs::remove_file(&self.path);
    }
}

impl Tickets {
    /// Nothing is touched until a guest makes a claim.
    pub(crate) fn new(folder: Option<PathBuf>) -> Self {
        Self {
            is_default: folder.is_none(),
            folder: folder.unwrap_or_else(default_folder),
            held: Mutex::default(),
        }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// Takes the last place in the lock's queue. It may block, for as long as another process takes to do the same.
    pub(crate) fn take(&self, name: &str, guest: &str) -> io::Result<Ticket> {
        if self.is_default {
            private_folder::create(&self.folder)
        } else {
            fs::create_dir_all(&self.folder)
        }?;
        let mut counter = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.folder.join("counter"))?;
        counter.lock()?;
        let mut last = [0; 8];
        let last = counter.read_exact(&mut last).map_or(0, |()| Ticket::from_le_bytes(last));
        // The clock keeps tokens growing when the folder has been emptied, as by a reboot.
        let clock = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_micros() as Ticket);
        let ticket = last.saturating_add(1).max(clock);
        counter.rewind()?;
        counter.write_all(&ticket.to_le_bytes())?;

        // The counter stays locked until this file is, so a later claim never takes it for a dead one.
        let prefix = format!("{}.", &blake3::hash(name.as_bytes()).to_hex()[..32]);
        let path = self.folder.join(format!("{prefix}{ticket}"));
        let mut file = File::create_new(&path)?;
        file.lock()?;
        write!(file, "{guest} in winddown process {}", std::process::id())?;
        lock(&self.held).insert(ticket, Held { prefix, path, _locked: file });
        Ok(ticket)
    }

    /// Whoever has the earliest live claim before this one.
    pub(crate) fn ahead_of(&self, ticket: Ticket) -> io::Result<Option<String>> {
        let Some(prefix) = lock(&self.held).get(&ticket).map(|held| held.prefix.clone()) else {
            return Ok(None);
        };
        let mut earlier = Vec::new();
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let other = entry
                .file_name()
                .to_str()
                .and_then(|name| name.strip_prefix(&prefix)?.parse::<Ticket>().ok());
            earlier.extend(other.filter(|other| *other < ticket).map(|other| (other, entry.path())));
        }
        earlier.sort_unstable();
        earlier.iter().find_map(|(_, path)| claimant(path).transpose()).transpose()
    }

    pub(crate) fn void(&self, ticket: Ticket) {
        lock(&self.held).remove(&ticket);
    }
}

/// Who made a claim, if it is still alive. The file of a dead one is removed.
fn claimant(path: &Path) -> io::Result<Option<String>> {
    let file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match file.try_lock_shared() {
        Ok(()) => {
            let _ = fs::remove_file(path);
            Ok(None)
        }
        Err(TryLockError::WouldBlock) => Ok(Some(
            io::read_to_string(file.take(MAX_HOLDER_BYTES))
                .unwrap_or_else(|_| "another winddown process".into()),
        )),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Not from the environment, which differs between a login, a service and cron: they must all meet here.
#[cfg(unix)]
fn default_folder() -> PathBuf {
    format!("/tmp/winddown-locks-{}", rustix::process::geteuid().as_raw()).into()
}

#[cfg(not(unix))]
fn default_folder() -> PathBuf {
    std::env::temp_dir().join("winddown-locks")
}
