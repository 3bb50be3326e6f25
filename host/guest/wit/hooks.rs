//! `winddown:lifecycle/hooks`, which a plugin exports.

use wasmtime::component::{ComponentNamedList, ComponentType, Instance, Lower, TypedFunc};
use wasmtime::error::Context as _;
use wasmtime::{Result, Store};
use wasmtime_wasi::I32Exit;

use super::signals::Catchable;
use crate::Signal;
use crate::guest::inspect::HOOKS;
use crate::guest::{State, World, label};

/// Why an instance is shut down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Signal(Signal),
    Replaced,
    Retired,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
enum Cause {
    #[component(name = "signal")]
    Signal(Catchable),
    #[component(name = "replaced")]
    Replaced,
    #[component(name = "retired")]
    Retired,
}

type Hook<P> = TypedFunc<P, (Result<(), String>,)>;

/// A hook that returns an error has declared a fault, and its instance exits with status 1.
pub(crate) struct Hooks {
    start: Hook<()>,
    shutdown: Hook<(Cause,)>,
}

impl Hooks {
    pub(in crate::guest) fn of<W>(instance: &Instance, store: &mut Store<State<W>>) -> Result<Option<Self>> {
        let Some(hooks) = instance.get_export_index(&mut *store, None, HOOKS) else { return Ok(None) };
        let [start, shutdown] = ["start", "shutdown"].map(|name| {
            let index = instance.get_export_index(&mut *store, Some(&hooks), name);
            index.with_context(|| format!("`hooks` has no `{name}`"))
        });
        Ok(Some(Self {
            start: instance.get_typed_func(&mut *store, start?)?,
            shutdown: instance.get_typed_func(store, shutdown?)?,
        }))
    }

    pub(in crate::guest) async fn start<W: World>(&self, store: &mut Store<State<W>>) -> Result<()> {
        call(&self.start, store, ()).await
    }

    pub(crate) async fn shut_down<W: World>(
        &self,
        store: &mut Store<State<W>>,
        reason: Reason,
    ) -> Result<()> {
        let cause = match reason {
            Reason::Signal(signal) => Catchable::of(signal).map_or(Cause::Retired, Cause::Signal),
            Reason::Replaced => Cause::Replaced,
            Reason::Retired => Cause::Retired,
        };
        call(&self.shutdown, store, (cause,)).await
    }
}

async fn call<W: World, P>(hook: &Hook<P>, store: &mut Store<State<W>>, parameters: P) -> Result<()>
where
    P: ComponentNamedList + Lower,
{
    hook.call_async(&mut *store, parameters).await?.0.map_err(|complaint| {
        store.data_mut().context.life(|life, turn| life.declare_fault(turn, label(&complaint)));
        I32Exit(1).into()
    })
}
