//! `wasi:clocks`.

use std::time::Duration;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::{DynPollable, Pollable, subscribe};

use super::{Process, Sim};
use crate::guest::State;
use crate::guest::bind::Interface;
use crate::record::Thing;
use crate::sim::disk::Timestamp;

struct Timer {
    process: Process,
    due: Duration,
}

#[async_trait::async_trait]
impl Pollable for Timer {
    async fn ready(&mut self) {
        self.process.until(|machine| machine.has_reached(self.process.guest, self.due)).await;
    }
}

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    let mut wall = Interface::wasi(linker, "clocks/wall-clock")?;
    wall.function("now", |state, ()| Ok(datetime(state.world.process.machine().date())))?;
    wall.function("resolution", |_, ()| Ok(datetime(1)))?;

    let mut monotonic = Interface::wasi(linker, "clocks/monotonic-clock")?;
    monotonic.function("now", |state, ()| Ok(state.world.process.machine().monotonic()))?;
    monotonic.function("resolution", |_, ()| Ok(1_u64))?;
    monotonic.function("subscribe-instant", |state, (instant,): (u64,)| {
        let lead = state.world.process.machine().monotonic_lead();
        timer(state, Duration::from_nanos(instant.saturating_sub(lead)))
    })?;
    monotonic.function("subscribe-duration", |state, (delay,)| {
        timer(state, state.context.now() + Duration::from_nanos(delay))
    })
}

fn timer(State { context, world }: &mut State<Sim>, due: Duration) -> Result<Resource<DynPollable>> {
    let timer = world.table.push(Timer { process: world.process.clone(), due })?;
    subscribe(&mut world.table, timer).inspect(|pollable| context.open(pollable.rep(), Thing::Timer { due }))
}

pub(super) fn datetime(timestamp: Timestamp) -> Datetime {
    let since_epoch = Duration::from_nanos(timestamp);
    Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() }
}
