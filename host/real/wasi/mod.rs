//! `wasmtime-wasi`, with the calls that make or drop a handle redefined to report to the context.

mod files;
mod sockets;

use std::sync::Arc;
use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime_wasi::cli::WasiCliView;
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::cli::{stderr::Host as _, stdin::Host as _, stdout::Host as _};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, TrappableError, WasiCtx, WasiCtxView, WasiView};

use super::driver::Driver;
use super::life::Launcher;
use crate::Error;
use crate::guest::bind::Interface;
use crate::guest::{Printer, State, View, World};
use crate::lifecycle::GuestId;
use crate::record::{Stream, Thing};
use crate::scenario::Net;

pub(super) struct Real {
    /// This holds the context of WASI 0.2 as well.
    wasi: WasiP1Ctx,
    allowed: Arc<[Net]>,
    driver: Arc<Driver>,
    guest: GuestId,
}

impl Real {
    pub(super) fn new(launcher: &Launcher, driver: &Arc<Driver>, guest: GuestId) -> Result<Self, Error> {
        let Launcher { settings, provisions, outlets, .. } = launcher;
        let mut wasi = WasiCtx::builder();
        wasi.args(&provisions.arguments).envs(&provisions.environment);
        let printer = |stream| Printer { run: driver.clone(), guest, stream };
        match outlets {
            Some(outlets) => wasi.stdout(outlets.stdout.clone()).stderr(outlets.stderr.clone()),
            None => wasi.stdout(printer(Stream::Stdout)).stderr(printer(Stream::Stderr)),
        };
        if let Some(bytes) = &provisions.stdin {
            wasi.stdin(MemoryInputPipe::new(bytes.clone()));
        } else if launcher.inherits_stdin {
            wasi.inherit_stdin();
        }

        // Folders keep the setting that they were opened under. Left on, it would make sleeps unkillable.
        wasi.allow_blocking_current_thread(true);
        for (dir, writable) in settings.folders() {
            let permissions = if writable { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let opened = wasi.preopened_dir(&dir.host, &dir.guest, permissions);
            opened.map_err(|error| Error::Folder {
                path: dir.host.clone(),
                reason: std::io::Error::other(error),
            })?;
        }
        wasi.allow_blocking_current_thread(false);

        let allowed: Arc<[Net]> = settings.allow_net.as_slice().into();
        sockets::permit(&mut wasi, allowed.clone());
        Ok(Self { wasi: wasi.build_p1(), allowed, driver: driver.clone(), guest })
    }
}

impl World for Real {
    const PAUSES: bool = false;
    const FUEL_SLICE: u64 = 10_000;

    fn table(&mut self) -> &mut ResourceTable {
        self.wasi.ctx().table
    }

    fn preview_1(&mut self) -> &mut (impl WasiSnapshotPreview1 + Send) {
        &mut self.wasi
    }

    fn burned(&mut self, fuel: u64) {
        self.driver.burned(self.guest, fuel);
    }

    async fn before_call(&mut self) {}
}

impl WasiView for State<Real> {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        self.world.wasi.ctx()
    }
}

pub(super) fn define<T: View<World = Real> + WasiView>(linker: &mut Linker<T>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;

    Interface::wasi(linker, "cli/stdin")?.function("get-stdin", |state, ()| {
        state.cli().get_stdin().inspect(|stream| state.context.provide(stream.rep(), Thing::Stdin))
    })?;
    Interface::wasi(linker, "cli/stdout")?.function("get-stdout", |state, ()| {
        state.cli().get_stdout().inspect(|stream| state.context.provide(stream.rep(), Thing::Stdout))
    })?;
    Interface::wasi(linker, "cli/stderr")?.function("get-stderr", |state, ()| {
        state.cli().get_stderr().inspect(|stream| state.context.provide(stream.rep(), Thing::Stderr))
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
