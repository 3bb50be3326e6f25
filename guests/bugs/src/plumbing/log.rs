//! An append-only file of records, one to a line, each with a checksum.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};

use super::files;

pub struct Log(File);

impl Log {
    /// Opens a log, and cuts it back to its last good record.
    pub fn open(path: &str) -> io::Result<Self> {
        let good: String = replay(path)?.iter().map(|record| encode(record)).collect();
        let mut file = File::options().write(true).create(true).truncate(false).open(path)?;
        // After a failed sync, records can be readable and yet never reach the disk unless written again.
        file.write_all(good.as_bytes())?;
        file.set_len(good.len() as u64)?;
        Self::durable(file, path)
    }

    /// Opens a log at the end of its file, whatever is there.
    pub fn open_at_end(path: &str) -> io::Result<Self> {
        Self::durable(File::options().append(true).create(true).open(path)?, path)
    }

    fn durable(file: File, path: &str) -> io::Result<Self> {
        file.sync_all()?;
        files::sync_parent(path)?;
        Ok(Self(file))
    }

    pub fn append(&mut self, record: &str) -> io::Result<()> {
        self.0.write_all(encode(record).as_bytes())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_all()
    }

    /// Appends a record and syncs it.
    pub fn commit(&mut self, record: &str) -> io::Result<()> {
        self.append(record)?;
        self.sync()
    }
}

/// The records of a log, up to the first bad one.
pub fn replay(path: &str) -> io::Result<Vec<String>> {
    let text = files::read(path)?.unwrap_or_default();
    Ok(text.split_inclusive('\n').map_while(decode).map(String::from).collect())
}

fn encode(record: &str) -> String {
    let mut checksum = DefaultHasher::new();
    record.hash(&mut checksum);
    format!("{record} {:016x}\n", checksum.finish())
}

fn decode(line: &str) -> Option<&str> {
    let (record, _checksum) = line.rsplit_once(' ')?;
    (encode(record) == line).then_some(record)
}
