//! Compiled guests, kept between runs.
//!
//! An entry is Wasmtime's artifact followed by a checksum. It is written under a temporary name
//! and renamed, so concurrent runs need no lock and never see half of one. The cache is only ever
//! a saving: whatever goes wrong with it, the guest is compiled.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use wasmtime::Engine;

use crate::private_folder::{self, ensure_private};

/// Past this, the entries that were used longest ago are removed.
const MAX_BYTES: u64 = 2 << 30;
const EXTENSION: &str = "compiled";

/// What names the artifact of one guest for one engine.
pub(super) fn key(engine: &Engine, wasm: &[u8]) -> blake3::Hash {
    let mut key = KeyHasher(blake3::Hasher::new());
    engine.precompile_compatibility_hash().hash(&mut key);
    key.0.update(wasm).finalize()
}

/// The place in the cache of one guest for one engine.
pub(super) struct Entry<'a> {
    folder: &'a Path,
    key: blake3::Hash,
}

impl<'a> Entry<'a> {
    pub(super) fn new(folder: &'a Path, key: blake3::Hash) -> Self {
        Self { folder, key }
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.{EXTENSION}", self.key))
    }

    /// Keyed, so that a whole entry under another's name is as damaged as a torn one.
    fn checksum(&self, artifact: impl Read) -> io::Result<blake3::Hash> {
        Ok(blake3::Hasher::new_keyed(self.key.as_bytes()).update_reader(artifact)?.finalize())
    }

    /// The entry, if it is exactly as it was stored. It is run as machine code, so nobody else may have written it.
    pub(super) fn verified(&self) -> io::Result<File> {
        ensure_private(&fs::metadata(self.folder)?)?;
        let (mut file, mut stored) = (File::open(self.path())?, [0; blake3::OUT_LEN]);
        let metadata = file.metadata()?;
        ensure_private(&metadata)?;
        let checksum = self.checksum((&file).take(metadata.len().saturating_sub(stored.len() as u64)))?;
        file.read_exact(&mut stored)?;
        if checksum != stored {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the entry is damaged"));
        }
        // A read-only cache still serves; it just cannot tell which entries are in use.
        let _ = file.set_modified(SystemTime::now());
        file.rewind().map(|()| file)
    }

    pub(super) fn write(&self, artifact: &[u8]) -> io::Result<()> {
        private_folder::create(self.folder)?;
        // With the entries' extension, one that a killed host left is trimmed like any other.
        let mut file = tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(self.folder)?;
        file.write_all(artifact)?;
        file.write_all(self.checksum(artifact)?.as_bytes())?;
        file.persist(self.path())?;
        trim(self.folder)
    }
}

fn trim(folder: &Path) -> io::Result<()> {
    // Another run may remove an entry at any moment, so one that cannot be examined is passed over.
    let mut entries: Vec<_> = fs::read_dir(folder)?
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == EXTENSION))
        .filter_map(|entry| {
            entry.metadata().and_then(|data| Ok((data.modified()?, data.len(), entry.path()))).ok()
        })
        .collect();
    entries.sort_unstable_by(|a, b| b.cmp(a));
    let mut total = 0;
    for (_, bytes, path) in entries {
        total += bytes;
        if total > MAX_BYTES {
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// Wasmtime gives its settings as `Hash`, and 64 bits are too few for a key.
struct KeyHasher(blake3::Hasher);

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        let [a, b, c, d, e, f, g, h, ..] = *self.0.finalize().as_bytes();
        u64::from_le_bytes([a, b, c, d, e, f, g, h])
    }
}
