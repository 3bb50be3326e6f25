//! What the shared bindings need of either world.

use wasmtime::Result;
use wasmtime::component::{self, ResourceTable};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::p2::DynOutputStream;
use wiggle::GuestMemory;

use super::Context;

/// What a world keeps for one life.
pub trait World: Send + Sized + 'static {
    /// Whether [`Self::before_call`] does anything. If not, calls that cannot block are linked as plain functions.
    const PAUSES: bool;

    /// Whether each file, socket and claim takes one of the host's descriptors.
    const TAKES_DESCRIPTORS: bool;

    /// How much fuel a guest burns between two chances for the world to look at it.
    const FUEL_SLICE: u64;

    fn table(&mut self) -> &mut ResourceTable;

    fn preview_1(&mut self) -> &mut (impl WasiSnapshotPreview1 + Send);

    /// The one call of preview 1 that sleeps.
    fn poll_oneoff(
        &mut self,
        memory: &mut GuestMemory<'_>,
        call: [i32; 4],
    ) -> impl Future<Output = Result<i32>> + Send {
        super::poll_oneoff(self.preview_1(), memory, call)
    }

    /// The guest has burned `fuel` in all. This comes before each host call, and after each slice.
    fn burned(&mut self, fuel: u64);

    /// A call has had the host work through `bytes`, which the guest's own fuel does not show.
    fn handled(&mut self, bytes: usize);

    /// The guest's standard output, for what the host prints on its behalf.
    fn stdout(&self) -> DynOutputStream;

    /// Runs before each host call takes effect.
    fn before_call(&mut self) -> impl Future<Output = ()> + Send;
}

/// What the bindings need in a store. Embedders meet it, opaque, as the data of a plugin's store.
pub struct State<W> {
    pub(crate) context: Context,
    pub(crate) world: W,
}

/// Defines the parts of WASI 0.2 that differ between the worlds.
pub(crate) type DefineWasi<W> = fn(&mut component::Linker<State<W>>) -> Result<()>;
