//! `winddown:lifecycle/signals`.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Lower, Resource};
use wasmtime_wasi_io::poll::Pollable;

use crate::Signal;
use crate::guest::bind::Interface;
use crate::guest::{DiedBy, Run, State, World};
use crate::lifecycle::{GuestId, ListenerId};
use crate::record::Thing;

/// The signals that a guest can listen for.
#[derive(Clone, Copy, PartialEq, ComponentType, Lift, Lower)]
#[component(enum)]
#[repr(u8)]
pub(super) enum Catchable {
    #[component(name = "hangup")]
    Hangup,
    #[component(name = "interrupt")]
    Interrupt,
    #[component(name = "quit")]
    Quit,
    #[component(name = "terminate")]
    Terminate,
    #[component(name = "user1")]
    User1,
    #[component(name = "user2")]
    User2,
}

impl Catchable {
    const ALL: [Self; 6] =
        [Self::Hangup, Self::Interrupt, Self::Quit, Self::Terminate, Self::User1, Self::User2];

    pub(super) fn of(signal: Signal) -> Option<Self> {
        Self::ALL.into_iter().find(|catchable| catchable.signal() == signal)
    }

    fn signal(self) -> Signal {
        Signal::CATCHABLE[self as usize]
    }
}

struct Listener {
    id: ListenerId,
    guest: GuestId,
    run: Arc<dyn Run>,
}

#[async_trait::async_trait]
impl Pollable for Listener {
    /// Keeps no waker: the world polls the whole guest whenever a signal is queued for it.
    async fn ready(&mut self) {
        let has_signal = || self.run.with_life(self.guest, |life, _| life.has_signal(self.id));
        poll_fn(|_| if has_signal() { Poll::Ready(()) } else { Poll::Pending }).await;
    }
}

pub(super) fn define<W: World>(mut signals: Interface<'_, W>) -> Result<()> {
    signals.resource("listener", |State { context, world }, listener: Resource<Listener>| {
        let Listener { id, .. } = world.table().delete(listener)?;
        context.life(|life, turn| life.stop_listening(turn, id));
        Ok(())
    })?;
    signals.function("[constructor]listener", |State { context, world }, (wanted,): (Vec<Catchable>,)| {
        world.handled(wanted.len());
        let wanted: Vec<_> = wanted.into_iter().map(Catchable::signal).collect();
        let id = context.life(|life, _| life.listen(&wanted));
        let listener = world.table().push(Listener { id, guest: context.guest, run: context.run.clone() })?;
        context.provide(listener.rep(), Thing::Signals);
        Ok(listener)
    })?;
    signals.function(
        "[method]listener.next",
        |State { context, world }, (listener,): (Resource<Listener>,)| {
            let id = world.table().get(&listener)?.id;
            let next = context.life(|life, turn| life.next_signal(turn, id));
            Ok(next.and_then(Catchable::of))
        },
    )?;
    signals.function("[method]listener.subscribe", State::subscribe::<Listener>)?;
    signals.procedure("die-by", |_, (signal,): (Catchable,)| Err(DiedBy(signal.signal()).into()))
}
