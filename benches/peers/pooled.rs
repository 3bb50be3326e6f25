//! Bare Wasmtime with stock `wasmtime-wasi`, tuned for many short runs.

use std::path::Path;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result, Store, ensure};
use wasmtime_wasi::p2::bindings::CommandPre;
use wasmtime_wasi::{FsPerms, WasiCtx};

use super::State;

pub struct Pooled {
    guest: CommandPre<State>,
    runtime: tokio::runtime::Runtime,
}

impl Pooled {
    pub fn new(guest: &Path) -> Result<Self> {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_memories(4).total_tables(8).total_stacks(2).total_gc_heaps(1);
        pool.linear_memory_keep_resident(4 << 20).table_keep_resident(4 << 20).pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .concurrency_support(false)
            .wasm_backtrace_max_frames(None)
            .allocation_strategy(pool);
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        let guest =
            CommandPre::new(linker.instantiate_pre(&Component::new(&engine, std::fs::read(guest)?)?)?)?;
        Ok(Self { guest, runtime: tokio::runtime::Builder::new_current_thread().build()? })
    }

    /// Instantiates, runs and drops a guest that never waits, with no runtime to pay for.
    pub fn run_alone(&self) -> Result<()> {
        match pin!(self.run(WasiCtx::builder().build())).poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => result,
            Poll::Pending => wasmtime::bail!("the guest waited"),
        }
    }

    /// The same with `folder` as `/data`, and blocking calls made inline.
    pub fn run_in(&self, folder: &Path) -> Result<()> {
        let mut wasi = WasiCtx::builder();
        wasi.allow_blocking_current_thread(true).preopened_dir(folder, "/data", FsPerms::ReadWrite)?;
        self.runtime.block_on(self.run(wasi.build()))
    }

    async fn run(&self, wasi: WasiCtx) -> Result<()> {
        let mut store = Store::new(self.guest.engine(), State::from(wasi));
        store.set_fuel(u64::MAX)?;
        let command = self.guest.instantiate_async(&mut store).await?;
        ensure!(command.wasi_cli_run().call_run(&mut store).await?.is_ok(), "the guest failed");
        Ok(())
    }
}
