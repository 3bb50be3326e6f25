//! An embedder's host functions, with their types erased.
//!
//! Their state lives boxed in each life's context. So WASI, the simulator and the fuzzer are compiled
//! once, here, and not again for each embedder's type.

use std::any::Any;

pub(crate) trait Embedding: Send + Sync {
    /// The state for one more life.
    fn new_state(&self) -> Box<dyn Any + Send>;

    /// Defines the functions in `linker`, which is for modules or components in either world.
    fn link(&self, linker: &mut dyn Any) -> wasmtime::Result<()>;
}
