//! The embedder's side of a plugin: its host functions, and the store that it calls through.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;

use wasmtime::{AsContext, AsContextMut, Result, StoreContext, StoreContextMut, component};

use crate::Loader;
use crate::guest::{Embedding, State};
use crate::real::wasi::Real;
use crate::sim::Sim;

/// The state behind your host functions. Each instance of a plugin has its own.
///
/// The functions are defined for any store data `D`, so that the same ones serve real plugins,
/// [simulated](crate::sim) ones and the [fuzzer](crate::fuzz). WASI and `winddown:lifecycle` are always there.
pub trait Host: Send + Sized + 'static {
    /// Defines what components may import. With `bindgen!`, this is one call to `add_to_linker`.
    fn link<D: Send + 'static>(
        linker: &mut component::Linker<D>,
        state: fn(&mut D) -> &mut Self,
    ) -> Result<()> {
        let _ = (linker, state);
        Ok(())
    }

    /// Defines what core modules may import.
    fn link_module<D: Send + 'static>(
        linker: &mut wasmtime::Linker<D>,
        state: fn(&mut D) -> &mut Self,
    ) -> Result<()> {
        let _ = (linker, state);
        Ok(())
    }
}

/// No host functions.
impl Host for () {}

impl Loader {
    /// Gives every guest the host functions of `H`, and each of its lives a state from `new_state`.
    ///
    /// Simulated, they must return without waiting, and depend only on their arguments and that state.
    /// [`Simulator::check_rerun`](crate::sim::Simulator::check_rerun) says when they depend on more.
    #[must_use]
    pub fn host<H: Host>(self, new_state: impl Fn() -> H + Send + Sync + 'static) -> Self {
        self.with_embedding(Some(Arc::new(NewState(new_state))))
    }
}

struct NewState<F>(F);

impl<H: Host, F: Fn() -> H + Send + Sync> Embedding for NewState<F> {
    fn new_state(&self) -> Box<dyn Any + Send> {
        Box::new(self.0())
    }

    fn link(&self, linker: &mut dyn Any) -> Result<()> {
        link_in::<H, Real>(linker)?;
        link_in::<H, Sim>(linker)
    }
}

/// Does nothing to a linker of another world.
fn link_in<H: Host, W: Send + 'static>(linker: &mut dyn Any) -> Result<()> {
    linker.downcast_mut().map_or(Ok(()), |linker| H::link(linker, state_of::<H, W>))?;
    linker.downcast_mut().map_or(Ok(()), |linker| H::link_module(linker, state_of::<H, W>))
}

fn state_of<H: Host, W>(data: &mut State<W>) -> &mut H {
    data.context.embedded.downcast_mut().expect("a life's state and its host functions come from one `Host`")
}

/// The store of one instance. Pass it to Wasmtime's and `bindgen!`'s functions as you would their own.
pub struct Store<H> {
    pub(super) inner: wasmtime::Store<State<Real>>,
    host: PhantomData<fn() -> H>,
}

impl<H: Host> Store<H> {
    pub(super) fn new(inner: wasmtime::Store<State<Real>>) -> Self {
        Self { inner, host: PhantomData }
    }

    /// The state that this instance's host functions see.
    pub fn state(&mut self) -> &mut H {
        state_of(self.inner.data_mut())
    }
}

impl<H> AsContext for Store<H> {
    type Data = State<Real>;

    fn as_context(&self) -> StoreContext<'_, Self::Data> {
        self.inner.as_context()
    }
}

impl<H> AsContextMut for Store<H> {
    fn as_context_mut(&mut self) -> StoreContextMut<'_, Self::Data> {
        self.inner.as_context_mut()
    }
}
