//! `winddown:lifecycle/checks`.

use wasmtime::Result;

use crate::guest::bind::Interface;
use crate::guest::context::label;
use crate::guest::{Context, World};
use crate::record::Kind;

pub(super) fn define<W: World>(mut checks: Interface<'_, W>) -> Result<()> {
    checks.procedure("always", |state, (held, name): (bool, String)| {
        state.world.handled(name.len());
        if !held {
            record(&mut state.context, &name, true, held);
        }
        Ok(())
    })?;
    checks.procedure("sometimes", |state, (held, name): (bool, String)| {
        state.world.handled(name.len());
        record(&mut state.context, &name, false, held);
        Ok(())
    })
}

fn record(context: &mut Context, name: &str, always: bool, held: bool) {
    let name = label(name);
    context.emit_once(format!("check {always} {held} {name}"), Kind::Check { name, always, held });
}
