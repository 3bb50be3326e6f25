//! WASI preview 1 over the simulated machine, answering as `wasmtime-wasi` does.

mod calls;
mod metadata;
mod poll;

use wasmtime_wasi::p1::types::{Errno, Error, Fd};

use super::Sim;
use super::descriptor::Descriptor;
use crate::record::Stream;

/// What a descriptor number stands for.
enum Entry {
    Stdin,
    Output(Stream),
    Folder { folder: Descriptor, granted: bool },
    File(OpenFile),
}

struct OpenFile {
    file: Descriptor,
    position: u64,
    append: bool,
    nonblocking: bool,
}

/// A module's descriptors. A component never has any.
#[derive(Default)]
pub(super) struct Descriptors {
    entries: Vec<Option<Entry>>,
    free: std::collections::BTreeSet<usize>,
}

fn index(descriptor: Fd) -> usize {
    u32::from(descriptor) as usize
}

impl Descriptors {
    fn get(&self, descriptor: Fd) -> Result<&Entry, Error> {
        self.entries.get(index(descriptor)).and_then(Option::as_ref).ok_or_else(|| Errno::Badf.into())
    }

    fn get_mut(&mut self, descriptor: Fd) -> Result<&mut Entry, Error> {
        self.entries.get_mut(index(descriptor)).and_then(Option::as_mut).ok_or_else(|| Errno::Badf.into())
    }

    fn file(&mut self, descriptor: Fd) -> Result<&mut OpenFile, Error> {
        match self.get_mut(descriptor)? {
            Entry::File(file) => Ok(file),
            _ => Err(Errno::Badf.into()),
        }
    }

    fn seekable(&mut self, descriptor: Fd) -> Result<&mut OpenFile, Error> {
        match self.get(descriptor)? {
            Entry::Stdin | Entry::Output(_) => Err(Errno::Spipe.into()),
            Entry::Folder { .. } | Entry::File(_) => self.file(descriptor),
        }
    }

    fn folder(&self, descriptor: Fd) -> Result<&Descriptor, Error> {
        match self.get(descriptor)? {
            Entry::Folder { folder, .. } => Ok(folder),
            _ => Err(Errno::Badf.into()),
        }
    }

    fn on_disk(&self, descriptor: Fd) -> Result<&Descriptor, Error> {
        match self.get(descriptor)? {
            Entry::Folder { folder: file, .. } | Entry::File(OpenFile { file, .. }) => Ok(file),
            Entry::Stdin | Entry::Output(_) => Err(Errno::Badf.into()),
        }
    }

    fn granted_path(&self, descriptor: Fd) -> Result<Option<&str>, Error> {
        Ok(match self.get(descriptor)? {
            Entry::Folder { folder, granted: true } => Some(&folder.path),
            _ => None,
        })
    }

    /// Like Wasmtime, takes the highest number that is free.
    fn insert(&mut self, entry: Entry, limit: u32) -> Result<Fd, Error> {
        let number = self.free.pop_last().unwrap_or(self.entries.len());
        if number >= limit as usize {
            return Err(Error::trap(wasmtime::component::ResourceTableError::Full.into()));
        }
        self.entries.resize_with(self.entries.len().max(number + 1), || None);
        self.entries[number] = Some(entry);
        Ok((number as u32).into())
    }

    fn remove(&mut self, descriptor: Fd) -> Result<Entry, Error> {
        let entry = self.entries.get_mut(index(descriptor)).and_then(Option::take).ok_or(Errno::Badf)?;
        self.free.insert(index(descriptor));
        Ok(entry)
    }

    fn renumber(&mut self, from: Fd, to: Fd) -> Result<(), Error> {
        self.get(from).and(self.get(to))?;
        if from != to {
            self.entries[index(to)] = Some(self.remove(from)?);
        }
        Ok(())
    }
}

impl Sim {
    fn descriptors(&mut self) -> &mut Descriptors {
        if self.descriptors.entries.is_empty() {
            let folders = self.guest.grants.iter().map(|grant| Descriptor::granted(&self.process, grant));
            let folders = folders.map(|folder| Entry::Folder { folder, granted: true });
            let standard = [Entry::Stdin, Entry::Output(Stream::Stdout), Entry::Output(Stream::Stderr)];
            self.descriptors.entries = standard.into_iter().chain(folders).map(Some).collect();
        }
        &mut self.descriptors
    }
}
