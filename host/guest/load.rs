//! From a guest's file to compiled code.

use std::collections::{BTreeMap, btree_map};
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module};

use super::cache::{self, Entry};
use super::inspect::Outline;
use super::memory::Memory;
use super::symbols::hide_names;
use super::{Embedding, LoadError, Problem, adapt};
use crate::scenario::{Guest, Invocation, Size};

/// Enough to see past a language's runtime to the author's code.
const MAX_FRAMES: NonZeroUsize = NonZeroUsize::new(48).unwrap();

/// The engine settings that both worlds start from.
pub(crate) fn engine_config() -> Config {
    let mut config = Config::new();
    config.concurrency_support(false).wasm_backtrace_max_frames(Some(MAX_FRAMES));
    config
}

/// A step in compiling a guest that was not in the cache.
#[derive(Clone, Copy, Debug)]
pub enum Compiling<'a> {
    /// This file is about to be compiled.
    Began(&'a Path),
    /// That is over, whether or not it worked.
    Finished,
}

type Observer = dyn Fn(Compiling<'_>) + Send + Sync;

/// How guests are compiled. By default nothing is cached and no file is written.
#[derive(Clone, Default)]
pub struct Loader {
    cache: Option<PathBuf>,
    on_compile: Option<Arc<Observer>>,
    memory: Option<Arc<Memory>>,
    pub(crate) embedding: Option<Arc<dyn Embedding>>,
}

impl Loader {
    /// Keeps compiled guests in `folder`, which must be writable only by those who may run code as this user.
    #[must_use]
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Calls `observer` before and after each compilation, which can take seconds.
    #[must_use]
    pub fn on_compile(self, observer: impl Fn(Compiling<'_>) + Send + Sync + 'static) -> Self {
        Self { on_compile: Some(Arc::new(observer)), ..self }
    }

    /// Also keeps the latest guests in memory, which makes many short simulations several times faster.
    ///
    /// It and its clones may then miss a change to a guest's file.
    #[must_use]
    pub fn remembering(self) -> Self {
        Self { memory: Some(Arc::default()), ..self }
    }

    /// The same with other host functions, and so without what was linked to the old ones.
    pub(crate) fn with_embedding(self, embedding: Option<Arc<dyn Embedding>>) -> Self {
        Self { embedding, memory: self.memory.map(|_| Arc::default()), ..self }
    }

    /// What `load` makes of these guests' files, which may be remembered from before.
    pub(crate) fn reuse<T: Clone + Send + 'static, E>(
        &self,
        guests: &[Guest],
        load: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let Some(memory) = &self.memory else { return load() };
        let key = Vec::from_iter(guests.iter().map(Source::key));
        memory.recall(&key).map_or_else(|| load().inspect(|loaded| memory.keep(key, loaded.clone())), Ok)
    }

    pub(super) fn compile(&self, engine: &Engine, source: &Source) -> Result<Compiled, Problem> {
        let key = cache::key(engine, &source.wasm);
        let entry = self.cache.as_deref().map(|folder| Entry::new(folder, key));
        let remembered = self.memory.as_ref().and_then(|memory| memory.recall::<_, Bytes>(&key));
        let remembered = remembered.map(|artifact| source.load_artifact(engine, &artifact));
        let cached = remembered.or_else(|| entry.as_ref().map(|entry| source.load_entry(engine, entry)));
        match cached {
            Some(Ok(compiled)) => return Ok(compiled),
            Some(Err(error)) => tracing::debug!(guest = %source.path.display(), %error, "not in the cache"),
            None => {}
        }

        let notify = |step| self.on_compile.iter().for_each(|observer| observer(step));
        notify(Compiling::Began(&source.path));
        let wasm = hide_names(&source.wasm);
        let artifact = match source.is_component {
            true => engine.precompile_component(&wasm),
            false => engine.precompile_module(&wasm),
        };
        notify(Compiling::Finished);

        let invalid = |error: wasmtime::Error| Problem::Invalid(error.root_cause().to_string());
        let artifact = Bytes::from(artifact.map_err(invalid)?);
        self.memory.iter().for_each(|memory| memory.keep(key, artifact.clone()));
        if let Some(Err(error)) = entry.map(|entry| entry.write(&artifact)) {
            tracing::info!(guest = %source.path.display(), %error, "cannot cache the compiled guest");
        }
        source.load_artifact(engine, &artifact).map_err(invalid)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("cache", &self.cache).finish_non_exhaustive()
    }
}

pub(super) enum Compiled {
    Module(Module),
    Component(Component),
}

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
    pub(crate) fn read_all(guests: &[Guest]) -> Result<Vec<Arc<Self>>, LoadError> {
        once_each(guests, Self::key, Self::read)
    }

    fn key(guest: &Guest) -> (PathBuf, Size, Option<Vec<Invocation>>) {
        (guest.path.clone(), guest.max_guest_size, guest.calls())
    }

    fn read(guest: &Guest) -> Result<Self, LoadError> {
        Self::parse(&guest.path, read_file(&guest.path, guest.max_guest_size), guest.calls())
    }

    /// A plugin that its embedder calls. Without `bytes`, it is read from its file.
    pub(crate) fn plugin(guest: &Guest, bytes: Option<Vec<u8>>) -> Result<Self, LoadError> {
        let file = match bytes {
            Some(bytes) => within(bytes, guest.max_guest_size),
            None => read_file(&guest.path, guest.max_guest_size),
        };
        Self::parse(&guest.path, file, Some(Vec::new()))
    }

    fn parse(
        path: &Path,
        file: Result<Vec<u8>, Problem>,
        calls: Option<Vec<Invocation>>,
    ) -> Result<Self, LoadError> {
        let source = file.and_then(|file| Self::new(path, to_binary(path, file)?, calls));
        source.map_err(|problem| LoadError { path: path.into(), problem })
    }

    fn new(path: &Path, wasm: Vec<u8>, calls: Option<Vec<Invocation>>) -> Result<Self, Problem> {
        let outline = Outline::of(&wasm)?;
        if calls.is_none() {
            outline.ensure_command()?;
        }
        if outline.needs_adapting() {
            return Self::new(path, adapt::componentise(&wasm, &outline)?, calls);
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

    /// Mapping the file spares two copies of it, and processes then share its pages.
    #[expect(unsafe_code, reason = "Wasmtime cannot check machine code, so loading any is unsafe")]
    fn load_entry(&self, engine: &Engine, entry: &Entry) -> wasmtime::Result<Compiled> {
        let path = entry.verified()?;
        // SAFETY: it is Wasmtime's own output, in a folder that other users cannot write. Entries are
        // only ever replaced by renaming, so it does not change while it is mapped.
        let mapped = unsafe {
            match self.is_component {
                true => Component::deserialize_file(engine, &path).map(Compiled::Component),
                false => Module::deserialize_file(engine, &path).map(Compiled::Module),
            }
        };
        // Code cannot be mapped from a `noexec` mount.
        mapped.or_else(|_| self.load_artifact(engine, &std::fs::read(path)?))
    }

    #[expect(unsafe_code, reason = "Wasmtime cannot check machine code, so loading any is unsafe")]
    fn load_artifact(&self, engine: &Engine, artifact: &[u8]) -> wasmtime::Result<Compiled> {
        // SAFETY: every caller passes Wasmtime's own output: fresh, or from a verified entry.
        unsafe {
            match self.is_component {
                true => Component::deserialize(engine, artifact).map(Compiled::Component),
                false => Module::deserialize(engine, artifact).map(Compiled::Module),
            }
        }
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
