//! What happens on the guest's own stack: reading its fuel, capturing its place, and unwinding it once it is killed.

use wasmtime::{AsContext, CallHook, Result, StoreContextMut, WasmBacktrace};

use super::symbols::Stack;
use super::{State, World};

#[derive(Debug, thiserror::Error)]
#[error("the guest was killed")]
pub(super) struct Killed;

/// Runs on the guest's own stack at each crossing to or from the host, which is the only place where
/// its fuel is current and a backtrace can be taken. That includes the unwinding of a dropped call.
pub(super) fn watch<W: World>(
    mut store: StoreContextMut<'_, State<W>>,
    transition: CallHook,
    metered: bool,
) -> Result<()> {
    if metered && transition.entering_host() {
        let burned = u64::MAX - store.get_fuel()?;
        let State { context, world } = store.data_mut();
        world.burned(burned.saturating_sub(context.free_fuel));
    }
    let context = &mut store.data_mut().context;
    if context.vitals.is_killed() && !matches!(transition, CallHook::ReturningFromWasm) {
        note_stack(store);
        return Err(Killed.into());
    }
    if context.overflowed {
        context.overflowed = false;
        wasmtime::bail!("its streams, listings and HTTP objects take too much of the host's memory");
    }
    if std::mem::take(&mut context.wants_origin) {
        let stack = capture(&store);
        store.data_mut().context.ledger().set_latest_origin(stack);
    }
    Ok(())
}

fn capture(store: impl AsContext) -> Stack {
    Stack::from(&WasmBacktrace::capture(store))
}

fn note_stack<W: World>(mut store: StoreContextMut<'_, State<W>>) {
    let stack = capture(&store);
    store.data_mut().context.ledger().stack = stack;
}

/// A blocked guest's stack is out of reach, so one that may have to be explained leaves it behind first.
pub(crate) fn before_wait<W: World>(mut store: StoreContextMut<'_, State<W>>) {
    if store.data_mut().context.explains {
        note_stack(store);
    }
}
