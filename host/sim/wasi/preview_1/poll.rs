//! Preview 1's clocks, and `poll_oneoff`.

use std::time::Duration;

use wasmtime::component::ResourceTableError;
use wasmtime_wasi::p1::types::{
    Clockid, Errno, Error, Event, EventFdReadwrite, Eventrwflags, Eventtype, Subclockflags, Subscription,
    SubscriptionU,
};
use wiggle::{GuestMemory, GuestPtr};

use super::{Entry, Sim};
use crate::guest::limits::BYTES_PER_POLLABLE;

impl Sim {
    pub(super) fn time(&self, clock: Clockid) -> Option<u64> {
        let machine = self.process.machine();
        match clock {
            Clockid::Realtime => Some(machine.date()),
            Clockid::Monotonic => Some(machine.monotonic()),
            Clockid::ProcessCputimeId | Clockid::ThreadCputimeId => None,
        }
    }

    pub(super) async fn poll(
        &mut self,
        memory: &mut GuestMemory<'_>,
        subscriptions: GuestPtr<[Subscription]>,
        events: GuestPtr<Event>,
    ) -> Result<u32, Error> {
        // In the real world each one takes a handle for as long as the call lasts.
        if subscriptions.len() > self.guest.settings.max_handles {
            return Err(Error::trap(ResourceTableError::Full.into()));
        }
        self.process.handle(subscriptions.len() as usize * BYTES_PER_POLLABLE);
        let mut pending = Vec::new();
        for subscription in subscriptions.iter() {
            pending.push(self.foresee(&memory.read(subscription?)?)?);
        }
        let first = pending.iter().map(|(due, _)| *due).min().ok_or(Errno::Inval)?;
        self.process.until(|machine| machine.has_reached(self.process.guest, first)).await;

        let now = self.process.machine().now;
        let mut count = 0;
        for (_, event) in pending.into_iter().filter(|(due, _)| *due <= now) {
            memory.write(events.add(count)?, event)?;
            count += 1;
        }
        Ok(count)
    }

    /// When a subscription will be ready, and its event. Only clocks are ever waited for.
    fn foresee(&mut self, subscription: &Subscription) -> Result<(Duration, Event), Error> {
        let now = self.process.machine().now;
        let event = |type_, nbytes, flags| Event {
            userdata: subscription.userdata,
            error: Errno::Success,
            type_,
            fd_readwrite: EventFdReadwrite { nbytes, flags },
        };
        match &subscription.u {
            SubscriptionU::Clock(clock) => {
                let time = self.time(clock.id).ok_or(Errno::Inval)?;
                let from =
                    if clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME) { time } else { 0 };
                Ok((
                    now + Duration::from_nanos(clock.timeout.saturating_sub(from)),
                    event(Eventtype::Clock, 0, Eventrwflags::empty()),
                ))
            }
            SubscriptionU::FdRead(read) => {
                let mut flags = Eventrwflags::empty();
                match self.descriptors().get(read.file_descriptor)? {
                    Entry::Stdin => {}
                    Entry::File(open) => {
                        flags.set(Eventrwflags::FD_READWRITE_HANGUP, open.file.stat()?.size <= open.position)
                    }
                    Entry::Output(_) | Entry::Folder { .. } => return Err(Errno::Badf.into()),
                }
                Ok((now, event(Eventtype::FdRead, 1, flags)))
            }
            SubscriptionU::FdWrite(write) => {
                match self.descriptors().get(write.file_descriptor)? {
                    Entry::Output(_) => {}
                    Entry::File(open) => open.file.require_writable()?,
                    Entry::Stdin | Entry::Folder { .. } => return Err(Errno::Badf.into()),
                }
                Ok((now, event(Eventtype::FdWrite, 1, Eventrwflags::empty())))
            }
        }
    }
}
