//! A guest's file, read and checked.

use std::collections::{BTreeMap, btree_map};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inspect::Outline;
use super::{LoadError, Loader, Problem, adapt};
use crate::scenario::{Guest, Invocation, Size};

/// A guest's binary, read, checked and adapted, but not yet compiled.
pub(crate) struct Source {
    pub(super) path: PathBuf,
    pub(super) wasm: Arc<Vec<u8>>,
    pub(crate) is_component: bool,
    /// The calls that a run makes into it if it is a plugin, or `None` for a command.
    pub(super) calls: Option<Vec<Invocation>>,
    pub(crate) has_hooks: bool,
    pub(crate) handles_http: bool,
    /// How many of each it defines.
    pub(crate) memories: u32,
    pub(crate) tables: u32,
}

impl Source {
    /// One for each guest. Guests with the same file, limit and calls share theirs.
    pub(crate) fn read_all(guests: &[Guest], loader: &Loader) -> Result<Vec<Arc<Self>>, LoadError> {
        once_each(guests, Self::key, |guest| Self::read(guest, loader))
    }

    pub(super) fn key(guest: &Guest) -> (PathBuf, Size, Option<Vec<Invocation>>) {
        (guest.path.clone(), guest.max_guest_size, guest.calls())
    }

    fn read(guest: &Guest, loader: &Loader) -> Result<Self, LoadError> {
        let (file, calls) = (read_file(&guest.path, guest.max_guest_size), guest.calls());
        Self::parse(&guest.path, file, calls, loader.embedding.is_some())
    }

    /// A plugin that its embedder calls. Without `bytes`, it is read from its file.
    pub(crate) fn plugin(guest: &Guest, bytes: Option<Vec<u8>>) -> Result<Self, LoadError> {
        let file = match bytes {
            Some(bytes) => within(bytes, guest.max_guest_size),
            None => read_file(&guest.path, guest.max_guest_size),
        };
        Self::parse(&guest.path, file, Some(Vec::new()), true)
    }

    fn parse(
        path: &Path,
        file: Result<Vec<u8>, Problem>,
        calls: Option<Vec<Invocation>>,
        is_embedded: bool,
    ) -> Result<Self, LoadError> {
        let source = file.and_then(|file| Self::new(path, to_binary(path, file)?, calls, is_embedded));
        source.map_err(|problem| LoadError { path: path.into(), problem })
    }

    fn new(
        path: &Path,
        wasm: Vec<u8>,
        calls: Option<Vec<Invocation>>,
        is_embedded: bool,
    ) -> Result<Self, Problem> {
        let outline = Outline::of(&wasm)?;
        if calls.is_none() {
            outline.ensure_command(is_embedded)?;
        }
        if outline.needs_adapting() {
            return Self::new(path, adapt::componentise(&wasm, &outline)?, calls, is_embedded);
        }
        let (has_hooks, handles_http) = (outline.has_hooks(), outline.handles_http());
        let Outline { is_component, memories, tables, .. } = outline;
        Ok(Self {
            path: path.into(),
            wasm: Arc::new(wasm),
            is_component,
            calls,
            has_hooks,
            handles_http,
            memories,
            tables,
        })
    }
}

/// Maps `items`, calling `make` once for each distinct key.
pub(super) fn once_each<'a, T, K: Ord, R>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
    make: impl Fn(&T) -> Result<R, LoadError>,
) -> Result<Vec<Arc<R>>, LoadError> {
    let mut made = BTreeMap::new();
    let shared = |item| match made.entry(key(item)) {
        btree_map::Entry::Occupied(entry) => Ok(Arc::clone(entry.get())),
        btree_map::Entry::Vacant(entry) => Ok(entry.insert(Arc::new(make(item)?)).clone()),
    };
    items.iter().map(shared).collect()
}

fn read_file(path: &Path, limit: Size) -> Result<Vec<u8>, Problem> {
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => Problem::Missing,
        _ => Problem::Unreadable(error),
    };
    let file = File::open(path).map_err(unreadable)?;
    // A pipe has no length, so the limit is checked both before and while reading.
    let length = file.metadata().map_err(unreadable)?.len();
    if length > limit.0 {
        return Err(Problem::TooLarge(limit));
    }
    let mut bytes = Vec::with_capacity(length as usize);
    file.take(limit.0.saturating_add(1)).read_to_end(&mut bytes).map_err(unreadable)?;
    within(bytes, limit)
}

fn within(bytes: Vec<u8>, limit: Size) -> Result<Vec<u8>, Problem> {
    match bytes.len() as u64 {
        0 => Err(Problem::Empty),
        read if read > limit.0 => Err(Problem::TooLarge(limit)),
        _ => Ok(bytes),
    }
}

fn to_binary(path: &Path, file: Vec<u8>) -> Result<Vec<u8>, Problem> {
    const MAGIC: &[u8] = b"\0asm";
    if file.starts_with(MAGIC) || MAGIC.starts_with(&file) {
        return Ok(file);
    }
    let text = str::from_utf8(&file).map_err(|_| Problem::NotWasm)?.trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        None => Err(Problem::Empty),
        Some('(' | ';') => {
            wat::Parser::new().parse_str(Some(path), text).map_err(|error| Problem::Text(error.to_string()))
        }
        Some(_) => Err(Problem::NotWasm),
    }
}
