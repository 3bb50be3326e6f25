//! From a guest's file to compiled code.

use std::fmt;
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use wasmtime::component::Component;
use wasmtime::{Config, Engine, Module};

use super::cache::{self, Entry};
use super::memory::Memory;
use super::symbols::hide_names;
use super::{Embedding, Problem, Source};
use crate::scenario::Guest;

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

impl Source {
    fn load_entry(&self, engine: &Engine, entry: &Entry) -> wasmtime::Result<Compiled> {
        let (mut file, mut artifact) = (entry.verified()?, Vec::new());
        // This fails on a `noexec` mount.
        #[cfg(unix)]
        if let Ok(mapped) = self.map_entry(engine, &file) {
            return Ok(mapped);
        }
        file.read_to_end(&mut artifact)?;
        self.load_artifact(engine, &artifact)
    }

    /// Mapping the file spares two copies of it, and processes then share its pages.
    #[cfg(unix)]
    #[expect(unsafe_code, reason = "Wasmtime cannot check machine code, so loading any is unsafe")]
    fn map_entry(&self, engine: &Engine, verified: &std::fs::File) -> wasmtime::Result<Compiled> {
        // Wasmtime takes a path, and the entry's own could lead to another file by now.
        let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(verified));
        // SAFETY: this very file was verified to be Wasmtime's own output, which other users cannot write.
        // Entries are only ever replaced by renaming, so it does not change while it is mapped.
        unsafe {
            match self.is_component {
                true => Component::deserialize_file(engine, path).map(Compiled::Component),
                false => Module::deserialize_file(engine, path).map(Compiled::Module),
            }
        }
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
