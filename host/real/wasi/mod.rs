//! `wasmtime-wasi`, with the calls that make or drop a handle redefined to report to the context.

mod files;
mod inline;
mod operations;
mod sockets;

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::{StdoutStream, WasiCliView};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::bindings::cli::{stderr::Host as _, stdin::Host as _, stdout::Host as _};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{DynOutputStream, DynPollable};
use wasmtime_wasi::{FsPerms, TrappableError, WasiCtx, WasiCtxView, WasiView};
use wiggle::GuestMemory;

pub(crate) use self::operations::Operations;
use super::outlet::Outlets;
use crate::Error;
use crate::guest::bind::Interface;
use crate::guest::ledger::Key;
use crate::guest::limits::STREAM_BUFFER_BYTES;
use crate::guest::{Printer, Provisions, Run, State, World, poll_oneoff};
use crate::lifecycle::GuestId;
use crate::record::{Stream, Thing};
use crate::scenario::{Guest, Net};

/// A run in real time, which hears of fuel as it is burned.
pub(crate) trait Metered: Run {
    /// The guest has burned `fuel` in all.
    fn burned(&self, guest: GuestId, fuel: u64);
}

/// What a life may reach of the host.
pub(crate) struct Access<'a> {
    pub(crate) settings: &'a Guest,
    pub(crate) provisions: &'a Provisions,
    /// `None` if output is captured as events.
    pub(crate) outlets: Option<&'a Outlets>,
    pub(crate) inherits_stdin: bool,
    /// Whether file operations may block the thread that runs the guest.
    pub(crate) owns_thread: bool,
}

/// One life's view of the real world. Embedders meet it, opaque, in the data of a plugin's store.
pub struct Real {
    /// This holds the context of WASI 0.2 as well.
    wasi: WasiP1Ctx,
    allowed: Arc<[Net]>,
    stdout: Arc<dyn StdoutStream + Sync>,
    run: Arc<dyn Metered>,
    guest: GuestId,
    /// Those of streams, which can outlast the handles of their files.
    operations: Operations,
    owns_thread: bool,
}

impl Real {
    pub(crate) fn new(access: Access<'_>, run: Arc<dyn Metered>, guest: GuestId) -> Result<Self, Error> {
        let Access { settings, provisions, outlets, inherits_stdin, owns_thread } = access;
        let mut wasi = WasiCtx::builder();
        wasi.args(&provisions.arguments).envs(&provisions.environment);
        let printer = |stream| Printer { run: run.clone(), guest, stream };
        let [stdout, stderr]: [Arc<dyn StdoutStream + Sync>; 2] = match outlets {
            Some(outlets) => [Arc::new(outlets.stdout.clone()), Arc::new(outlets.stderr.clone())],
            None => [Arc::new(printer(Stream::Stdout)), Arc::new(printer(Stream::Stderr))],
        };
        wasi.stdout(stdout.clone()).stderr(stderr);
        if let Some(bytes) = &provisions.stdin {
            wasi.stdin(MemoryInputPipe::new(bytes.clone()));
        } else if inherits_stdin {
            wasi.inherit_stdin();
        }

        wasi.allow_blocking_current_thread(owns_thread);
        for (dir, writable) in settings.folders() {
            let permissions = if writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let opened = wasi.preopened_dir(&dir.host, &dir.guest, permissions);
            opened.map_err(|error| Error::Folder {
                path: dir.host.clone(),
                reason: std::io::Error::other(error),
            })?;
        }

        let allowed: Arc<[Net]> = settings.allow_net.as_slice().into();
        sockets::permit(&mut wasi, allowed.clone());
        Ok(Self {
            wasi: wasi.build_p1(),
            allowed,
            stdout,
            run,
            guest,
            operations: Operations::default(),
            owns_thread,
        })
    }

    /// The file operations that could go on if the store were dropped now.
    pub(crate) fn take_operations(&mut self) -> Operations {
        let mut operations = std::mem::take(&mut self.operations);
        operations.watch_all(self.table());
        operations
    }
}

impl World for Real {
    const PAUSES: bool = false;
    const TAKES_DESCRIPTORS: bool = true;
    const FUEL_SLICE: u64 = 10_000;

    fn table(&mut self) -> &mut ResourceTable {
        self.wasi.ctx().table
    }

    fn preview_1(&mut self) -> &mut (impl WasiSnapshotPreview1 + Send) {
        &mut self.wasi
    }

    /// Where files may block the thread, Wasmtime sleeps on it too, and no kill could end that. So the
    /// file system's settings are put aside, once a first call has made descriptors of its folders.
    async fn poll_oneoff(&mut self, memory: &mut GuestMemory<'_>, call: [i32; 4]) -> Result<i32> {
        let _ = self.wasi.fd_prestat_get(memory, 0.into());
        let settings = std::mem::take(self.wasi.filesystem().ctx);
        let errno = poll_oneoff(&mut self.wasi, memory, call).await;
        *self.wasi.filesystem().ctx = settings;
        errno
    }

    fn burned(&mut self, fuel: u64) {
        self.run.burned(self.guest, fuel);
    }

    /// Real work takes real time, which deadlines already see.
    fn handled(&mut self, _: usize) {}

    fn stdout(&self) -> DynOutputStream {
        self.stdout.p2_stream()
    }

    async fn before_call(&mut self) {}
}

impl WasiView for State<Real> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.world.wasi.ctx()
    }
}

pub(crate) fn define(linker: &mut Linker<State<Real>>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;

    Interface::wasi(linker, "cli/stdin")?.function("get-stdin", |state, ()| {
        state.cli().get_stdin().inspect(|stream| state.context.provide(stream.rep(), Thing::Stdin))
    })?;
    Interface::wasi(linker, "cli/stdout")?.function("get-stdout", |state, ()| {
        state.cli().get_stdout().inspect(|stream| provide_output(state, stream.rep(), Thing::Stdout))
    })?;
    Interface::wasi(linker, "cli/stderr")?.function("get-stderr", |state, ()| {
        state.cli().get_stderr().inspect(|stream| provide_output(state, stream.rep(), Thing::Stderr))
    })?;

    let mut clock = Interface::wasi(linker, "clocks/monotonic-clock")?;
    clock.function("subscribe-duration", |state, (delay,)| timer(state, delay))?;
    clock.function("subscribe-instant", |state, (instant,): (u64,)| {
        let delay = instant.saturating_sub(state.clocks().now()?);
        timer(state, delay)
    })?;

    files::define(linker)?;
    sockets::define(linker)
}

/// Each such stream can have a write waiting for a slow reader.
fn provide_output(state: &mut State<Real>, stream: Key, thing: Thing) {
    state.context.provide(stream, thing);
    state.context.buffer(stream, STREAM_BUFFER_BYTES);
}

fn timer(state: &mut State<Real>, nanoseconds: u64) -> Result<Resource<DynPollable>> {
    let due = state.context.now() + Duration::from_nanos(nanoseconds);
    state
        .clocks()
        .subscribe_duration(nanoseconds)
        .inspect(|timer| state.context.open(timer.rep(), Thing::Timer { due }))
}

/// Splits a result into what the guest sees and what traps it.
fn answer<T, Code>(result: Result<T, TrappableError<Code>>) -> Result<Result<T, Code>>
where
    Code: std::error::Error + Send + Sync + 'static,
{
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => error.downcast().map(Err),
    }
}
