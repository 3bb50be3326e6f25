//! What has to be put away even when winddown dies of a signal, which runs no destructor.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{fs, io, mem, thread};

use anyhow::{Context, Result};

/// How long a stalled disk or terminal may put off a death.
const PATIENCE: Duration = Duration::from_secs(2);
/// Other threads may still be writing to a folder as it is removed.
const REMOVAL_ATTEMPTS: usize = 5;

type Chores = BTreeMap<u64, Box<dyn FnOnce() + Send>>;

static CHORES: Mutex<Chores> = Mutex::new(BTreeMap::new());

fn chores() -> MutexGuard<'static, Chores> {
    CHORES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Takes a short step that a signal does not cut in two. Once winddown is dying, it never returns.
pub fn undisturbed<T>(step: impl FnOnce() -> T) -> T {
    let _held = chores();
    step()
}

/// Does every chore. The process must end next.
pub fn before_dying() {
    let (done, finished) = mpsc::channel::<()>();
    let _ = thread::Builder::new().spawn(move || {
        let mut chores = chores();
        mem::take(&mut *chores).into_values().for_each(|chore| chore());
        // So that no other thread goes on to report that its files have vanished.
        mem::forget(chores);
        drop(done);
    });
    let _ = finished.recv_timeout(PATIENCE);
}

/// Is done when it is dropped, or before winddown dies.
pub struct Chore(u64);

impl Chore {
    pub fn new(chore: impl FnOnce() + Send + 'static) -> Self {
        Self::among(&mut chores(), chore)
    }

    fn among(chores: &mut Chores, chore: impl FnOnce() + Send + 'static) -> Self {
        let id = chores.last_key_value().map_or(0, |(last, _)| last + 1);
        chores.insert(id, Box::new(chore));
        Self(id)
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        let mut chores = chores();
        chores.remove(&self.0).into_iter().for_each(|chore| chore());
    }
}

/// A file or folder whose removal is a [`Chore`].
pub struct Temporary {
    path: PathBuf,
    _removal: Chore,
}

impl Temporary {
    pub fn new(create: impl FnOnce() -> io::Result<PathBuf>) -> io::Result<Self> {
        let mut chores = chores();
        let path = create()?;
        let doomed = path.clone();
        let remove = move || {
            let attempt = |_| fs::remove_file(&doomed).or_else(|_| fs::remove_dir_all(&doomed)).is_ok();
            let _ = (0..REMOVAL_ATTEMPTS).any(attempt);
        };
        Ok(Self { path, _removal: Chore::among(&mut chores, remove) })
    }

    /// A folder in which the library makes all its own temporary ones from now on.
    pub fn scratch() -> Result<Self> {
        let scratch = Self::new(|| Ok(tempfile::TempDir::with_prefix("winddown-")?.keep()));
        let scratch = scratch.context("cannot make a temporary folder (choose its place with TMPDIR)")?;
        let _ = tempfile::env::override_temp_dir(scratch.path());
        Ok(scratch)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
