//! `winddown:lifecycle/locks`.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime::{Result, ensure};
use wasmtime_wasi_io::poll::Pollable;

use crate::guest::bind::Interface;
use crate::guest::{Run, State, World};
use crate::lifecycle::{GuestId, Ticket};
use crate::record::{LockState, Release, Thing};

const MAX_NAME_BYTES: usize = 256;
/// In the real world each claim is an open file of the host's.
const MAX_CLAIMS: usize = 1024;

struct Claim {
    ticket: Ticket,
    guest: GuestId,
    run: Arc<dyn Run>,
}

impl Claim {
    fn state(&self) -> LockState {
        self.run.ask(self.guest, |supervisor, now| supervisor.locks(now).state(self.ticket))
    }
}

#[async_trait::async_trait]
impl Pollable for Claim {
    /// Keeps no waker: the world polls the whole guest whenever it is granted a lock.
    async fn ready(&mut self) {
        poll_fn(|_| {
            if matches!(self.state(), LockState::Waiting { .. }) { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

pub(super) fn define<W: World>(mut locks: Interface<'_, W>) -> Result<()> {
    locks.resource("claim", |State { context, world }, claim: Resource<Claim>| {
        let Claim { ticket, guest, run } = world.table().delete(claim)?;
        context.claims -= 1;
        run.ask(guest, |supervisor, now| supervisor.locks(now).release(ticket, Release::Dropped));
        Ok(())
    })?;
    locks.function(
        "[constructor]claim",
        |State { context, world }, (name, lease): (String, Option<u64>)| {
            ensure!(name.len() <= MAX_NAME_BYTES, "a lock's name is longer than {MAX_NAME_BYTES} bytes");
            ensure!(context.claims < MAX_CLAIMS, "the guest has {MAX_CLAIMS} claims on locks already");
            ensure!(context.may_open(), "the host has no descriptor to spare for a claim on a lock");
            let (name, guest, run): (Arc<str>, _, _) = (name.into(), context.guest, context.run.clone());
            let ticket = run.take_ticket(guest, &name)?;
            run.ask(guest, |supervisor, now| {
                supervisor.locks(now).claim(guest, name.clone(), lease.map(Duration::from_nanos), ticket)
            });
            context.claims += 1;
            let claim = world.table().push(Claim { ticket, guest, run })?;
            context.open(claim.rep(), Thing::Lock { name, ticket, state: LockState::default() });
            Ok(claim)
        },
    )?;
    locks.function("[method]claim.token", |state, (claim,): (Resource<Claim>,)| {
        let claim = state.world.table().get(&claim)?;
        Ok((claim.state() == LockState::Held).then_some(claim.ticket))
    })?;
    locks.function("[method]claim.renew", |state, (claim,): (Resource<Claim>,)| {
        let Claim { ticket, guest, run } = state.world.table().get(&claim)?;
        Ok(run.ask(*guest, |supervisor, now| supervisor.locks(now).renew(*ticket)))
    })?;
    locks.function("[method]claim.subscribe", State::subscribe::<Claim>)
}
