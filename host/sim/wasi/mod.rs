//! Thin WASI bindings over the simulated machine.

mod cli;
mod clocks;
mod connection;
mod descriptor;
mod files;
mod preview_1;
mod socket;
mod sockets;
mod streams;
mod unsimulated;

use std::future::poll_fn;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, MutexGuard};
use std::task::Poll;

use rand_core::Rng;
use rand_pcg::Pcg64Mcg;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime::{Result, ensure};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::DynOutputStream;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;

use super::Prepared;
use super::machine::{CALL_COST, Machine};
use super::scheduler::Shared;
use crate::guest::{Printer, State, World};
use crate::lifecycle::GuestId;
use crate::lock;
use crate::record::Stream;

/// The most that one read returns or one write permits, as in `wasmtime-wasi`.
const CHUNK_BYTES: usize = 64 * 1024;
const MAX_RANDOM_BYTES: u64 = 64 << 20;

/// A guest's way to the machine.
#[derive(Clone)]
pub(super) struct Process {
    guest: GuestId,
    shared: Arc<Shared>,
}

impl Process {
    pub(super) fn new(guest: GuestId, shared: Arc<Shared>) -> Self {
        Self { guest, shared }
    }

    pub(super) fn machine(&self) -> MutexGuard<'_, Machine> {
        lock(&self.shared)
    }

    /// Most calls are small, and are spared the lock.
    fn handle(&self, bytes: usize) {
        if bytes as u64 > CALL_COST {
            self.machine().handle(bytes);
        }
    }

    /// Waits until `is_ready`, which is asked again whenever the guest is woken.
    async fn until(&self, mut is_ready: impl FnMut(&mut Machine) -> bool) {
        poll_fn(|_| if is_ready(&mut self.machine()) { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    fn printer(&self, stream: Stream) -> Printer {
        Printer { run: self.shared.clone(), guest: self.guest, stream }
    }
}

/// One life's view of the simulated world.
pub(crate) struct Sim {
    process: Process,
    guest: Arc<Prepared>,
    table: ResourceTable,
    /// What the guest has burned. The scheduler reads it when the guest yields between calls.
    fuel: Arc<AtomicU64>,
    random: Pcg64Mcg,
    /// Made when it is first read, since most guests never do.
    stdin: Option<MemoryInputPipe>,
    descriptors: preview_1::Descriptors,
}

impl Sim {
    pub(super) fn new(process: Process, guest: Arc<Prepared>, seed: u128, fuel: Arc<AtomicU64>) -> Self {
        let descriptors = preview_1::Descriptors::default();
        Self {
            process,
            guest,
            table: ResourceTable::new(),
            fuel,
            random: Pcg64Mcg::new(seed),
            stdin: None,
            descriptors,
        }
    }

    /// Yields once, unless `may_go_on`. The scheduler resumes the guest when its turn has come.
    pub(super) fn pause_unless<F>(&self, may_go_on: F) -> impl Future<Output = ()> + use<F>
    where
        F: Fn(&mut Machine, GuestId) -> bool,
    {
        let (machine, guest) = (&mut *self.process.machine(), self.process.guest);
        machine.burn(guest, self.fuel.load(Ordering::Relaxed));
        let mut go_on = may_go_on(machine, guest);
        poll_fn(move |_| if std::mem::replace(&mut go_on, true) { Poll::Ready(()) } else { Poll::Pending })
    }

    fn stdin(&mut self) -> &mut MemoryInputPipe {
        self.stdin.get_or_insert_with(|| {
            MemoryInputPipe::new(self.guest.provisions.stdin.clone().unwrap_or_default())
        })
    }

    fn random_bytes(&mut self, length: u64) -> Result<Vec<u8>> {
        ensure!(
            length <= MAX_RANDOM_BYTES,
            "asked for {length} random bytes, and the most is {MAX_RANDOM_BYTES}"
        );
        self.process.handle(length as usize);
        let mut bytes = vec![0; length as usize];
        self.random.fill_bytes(&mut bytes);
        Ok(bytes)
    }
}

impl World for Sim {
    const PAUSES: bool = true;
    const TAKES_DESCRIPTORS: bool = false;
    const FUEL_SLICE: u64 = 100_000;

    fn table(&mut self) -> &mut ResourceTable {
        &mut self.table
    }

    fn preview_1(&mut self) -> &mut (impl WasiSnapshotPreview1 + Send) {
        self
    }

    fn handled(&mut self, bytes: usize) {
        self.process.handle(bytes);
    }

    fn stdout(&self) -> DynOutputStream {
        Box::new(self.process.printer(Stream::Stdout))
    }

    fn before_call(&mut self) -> impl Future<Output = ()> + Send {
        self.pause_unless(Machine::begin_call)
    }

    fn burned(&mut self, fuel: u64) {
        self.fuel.store(fuel, Ordering::Relaxed);
    }
}

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    cli::define(linker)?;
    clocks::define(linker)?;
    files::define(linker)?;
    sockets::define(linker)?;
    unsimulated::define(linker)
}
