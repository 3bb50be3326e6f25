//! `winddown:lifecycle/process`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lower};
use wasmtime_wasi::I32Exit;

use crate::guest::bind::Interface;
use crate::guest::context::label;
use crate::guest::{State, World};
use crate::lifecycle::{self, Life};
use crate::record::nanos;

#[derive(ComponentType, Lower)]
#[component(record)]
struct Budget {
    nanoseconds: Option<u64>,
    fuel: Option<u64>,
}

impl From<lifecycle::Budget> for Budget {
    fn from(budget: lifecycle::Budget) -> Self {
        Self { nanoseconds: budget.time.map(nanos::of), fuel: budget.fuel }
    }
}

pub(super) fn define<W: World>(mut process: Interface<'_, W>) -> Result<()> {
    process.procedure("ready", |state, ()| {
        state.context.life(Life::become_ready);
        Ok(())
    })?;
    process.procedure("heartbeat", |state, ()| {
        state.context.life(Life::beat);
        state.context.progress();
        Ok(())
    })?;
    process.procedure("stopping", |state, (reason,): (String,)| {
        state.world.handled(reason.len());
        state.context.life(|life, turn| life.declare_fault(turn, label(&reason)));
        Ok(())
    })?;
    process.function("remaining", |state, ()| {
        Ok(state.context.life(|life, turn| life.remaining(turn.now)).map(Budget::from))
    })?;
    process.function("extend", |state, (more,): (u64,)| {
        Ok(Budget::from(state.context.life(|life, turn| life.extend(turn, Duration::from_nanos(more)))))
    })?;
    process.procedure("exit", exit)
}

pub(super) fn exit<W>(_: &mut State<W>, (code,): (u8,)) -> Result<()> {
    Err(I32Exit(code.into()).into())
}
