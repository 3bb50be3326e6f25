//! A guest that the host calls into, and how each of its lives starts in either world.

use wasmtime::{Result, Store, component};

use super::program::start_counting;
use super::{Hooks, State, World};
use crate::Signal;
use crate::lifecycle::{Life, ListenerId, Turn};

/// A linked guest, before anything is assumed about its exports.
pub(super) enum Library<W: 'static> {
    Module(wasmtime::InstancePre<State<W>>),
    Component(component::InstancePre<State<W>>),
}

pub(crate) enum Exports {
    Module(wasmtime::Instance),
    Component(component::Instance),
}

/// An instance that can be called.
pub(crate) struct Started {
    pub(crate) exports: Exports,
    pub(crate) hooks: Option<Hooks>,
}

impl<W: World> Library<W> {
    /// Instantiates the guest, and runs a module's `_initialize` or a component's `hooks.start`.
    pub(super) async fn start(&self, store: &mut Store<State<W>>) -> Result<Started> {
        match self {
            Self::Module(module) => {
                let instance = module.instantiate_async(&mut *store).await?;
                start_counting(store)?;
                if let Some(initialize) = instance.get_func(&mut *store, "_initialize") {
                    initialize.typed::<(), ()>(&*store)?.call_async(store, ()).await?;
                }
                Ok(Started { exports: Exports::Module(instance), hooks: None })
            }
            Self::Component(component) => {
                let instance = component.instantiate_async(&mut *store).await?;
                start_counting(store)?;
                let hooks = Hooks::of(&instance, store)?;
                if let Some(hooks) = &hooks {
                    hooks.start(store).await?;
                }
                Ok(Started { exports: Exports::Component(instance), hooks })
            }
        }
    }
}

/// Reads what the host has heard on a plugin's behalf, and returns the first request to stop.
pub(crate) fn hear_signals(life: &mut Life, turn: &mut Turn, listener: ListenerId) -> Option<Signal> {
    std::iter::from_fn(|| life.next_signal(turn, listener))
        .fold(None, |first, signal| first.or(signal.is_stop().then_some(signal)))
}
