//! Defines component imports so that each passes through its world first.

use wasmtime::component::{ComponentNamedList, Lift, Linker, LinkerInstance, Lower, Resource, ResourceType};
use wasmtime::{AsContextMut, Result, StoreContextMut};

use super::{State, World, before_wait};

/// The version that `wasmtime-wasi` defines. Only a definition of exactly this name replaces its own.
const WASI_VERSION: &str = "0.2.12";

/// An interface whose functions are being defined.
pub(crate) struct Interface<'a, W: 'static>(LinkerInstance<'a, State<W>>);

/// An `async fn` of a state and parameters, whose future borrows the state.
pub(crate) trait Blocking<'a, S: 'a, P, R>: Fn(&'a mut S, P) -> Self::Call {
    type Call: Future<Output = Result<R>> + Send + 'a;
}

impl<'a, S: 'a, P, R, F, Call> Blocking<'a, S, P, R> for F
where
    F: Fn(&'a mut S, P) -> Call,
    Call: Future<Output = Result<R>> + Send + 'a,
{
    type Call = Call;
}

impl<'a, W: World> Interface<'a, W> {
    pub(crate) fn new(linker: &'a mut Linker<State<W>>, name: &str) -> Result<Self> {
        linker.instance(name).map(Self)
    }

    /// An interface of WASI 0.2, such as `io/poll`.
    pub(crate) fn wasi(linker: &'a mut Linker<State<W>>, name: &str) -> Result<Self> {
        Self::new(linker, &format!("wasi:{name}@{WASI_VERSION}"))
    }

    /// For functions whose types do not matter.
    pub(crate) fn untyped(&mut self) -> &mut LinkerInstance<'a, State<W>> {
        &mut self.0
    }

    /// A function that returns a value at once.
    pub(crate) fn function<P, R>(
        &mut self,
        name: &str,
        call: impl Fn(&mut State<W>, P) -> Result<R> + Copy + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: Lower + 'static,
    {
        self.define(name, move |state, parameters| Ok((call(state, parameters)?,)))
    }

    /// A function that returns nothing.
    pub(crate) fn procedure<P>(
        &mut self,
        name: &str,
        call: impl Fn(&mut State<W>, P) -> Result<()> + Copy + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
    {
        self.define(name, call)
    }

    fn define<P, R>(
        &mut self,
        name: &str,
        call: impl Fn(&mut State<W>, P) -> Result<R> + Copy + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        if !W::PAUSES {
            return self.0.func_wrap(name, move |mut store, parameters| call(store.data_mut(), parameters));
        }
        self.0.func_wrap_async(name, move |mut store, parameters| {
            Box::new(async move {
                let state = store.data_mut();
                state.world.before_call().await;
                call(state, parameters)
            })
        })
    }

    /// A function that may wait. It returns its results as a tuple.
    pub(crate) fn blocking<P, R>(
        &mut self,
        name: &str,
        call: impl for<'s> Blocking<'s, State<W>, P, R> + Copy + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.0.func_wrap_async(name, move |store, parameters| Box::new(block(store, call, parameters)))
    }

    /// A resource, which leaves the ledger when it is dropped.
    pub(crate) fn resource<R: Send + 'static>(
        &mut self,
        name: &str,
        drop: impl Fn(&mut State<W>, Resource<R>) -> Result<()> + Copy + Send + Sync + 'static,
    ) -> Result<()> {
        let close = move |state: &mut State<W>, key| {
            drop(state, Resource::new_own(key)).map(|()| state.context.ledger().close(key))
        };
        if !W::PAUSES {
            return self.0.resource(name, ResourceType::host::<R>(), move |mut store, key| {
                close(store.data_mut(), key)
            });
        }
        self.0.resource_async(name, ResourceType::host::<R>(), move |mut store, key| {
            Box::new(async move {
                let state = store.data_mut();
                state.world.before_call().await;
                close(state, key)
            })
        })
    }

    /// A resource whose drop may wait.
    pub(crate) fn blocking_resource<R: Send + 'static>(
        &mut self,
        name: &str,
        drop: impl for<'s> Blocking<'s, State<W>, Resource<R>, ()> + Copy + Send + Sync + 'static,
    ) -> Result<()> {
        self.0.resource_async(name, ResourceType::host::<R>(), move |mut store, key| {
            Box::new(async move {
                block(store.as_context_mut(), drop, Resource::new_own(key)).await?;
                store.data_mut().context.ledger().close(key);
                Ok(())
            })
        })
    }
}

async fn block<W: World, P, R>(
    mut store: StoreContextMut<'_, State<W>>,
    call: impl for<'s> Blocking<'s, State<W>, P, R>,
    parameters: P,
) -> Result<R> {
    before_wait(store.as_context_mut());
    let state = store.data_mut();
    state.world.before_call().await;
    call(state, parameters).await
}

/// The drop of a resource that is only an entry in the table.
pub(crate) fn delete<W: World, R: 'static>(state: &mut State<W>, resource: Resource<R>) -> Result<()> {
    state.world.table().delete(resource)?;
    Ok(())
}

/// Another way to name a resource that a call is about to consume.
pub(crate) fn borrow<R: 'static>(resource: &Resource<R>) -> Resource<R> {
    Resource::new_borrow(resource.rep())
}
