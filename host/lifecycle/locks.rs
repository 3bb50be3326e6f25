//! Named locks: first come, first served, and never outliving their holders.
//!
//! A claim's ticket is its place in the queue and, once it is granted, its fencing token. The world
//! issues tickets, since in the real one other processes queue for the same locks.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{Action, GuestId, Outbox};
use crate::record::{Kind, LockState, Release};

/// How often a claim that is behind another process asks again.
const RETRY: Duration = Duration::from_millis(10);

/// Unique among all locks, and growing in the order of claiming.
pub(crate) type Ticket = u64;

#[derive(Debug, Default)]
pub(crate) struct Locks {
    /// Claims that are waiting or held. One whose lease has run out is gone.
    claims: BTreeMap<Ticket, Claim>,
    /// The same claims by lock. A lock's first is its holder, or is next.
    queues: BTreeSet<(Arc<str>, Ticket)>,
    by_guest: BTreeSet<(GuestId, Ticket)>,
    /// When leases run out and retries are due.
    agenda: BTreeSet<(Duration, Ticket)>,
}

#[derive(Debug)]
struct Claim {
    name: Arc<str>,
    guest: GuestId,
    lease: Option<Duration>,
    held: bool,
    /// Who in another process is ahead of it.
    outsider: Option<String>,
    due: Option<Duration>,
}

/// The locks at one moment, with what their decisions need.
pub(crate) struct LocksNow<'a> {
    pub(super) locks: &'a mut Locks,
    pub(super) names: &'a [Arc<str>],
    pub(super) outbox: &'a mut Outbox,
    pub(super) now: Duration,
}

impl Locks {
    fn first(&self, name: &Arc<str>) -> Option<Ticket> {
        self.queues
            .range((name.clone(), 0)..)
            .next()
            .filter(|(first, _)| first == name)
            .map(|(_, ticket)| *ticket)
    }

    fn of_guest(&self, guest: GuestId) -> impl Iterator<Item = Ticket> {
        self.by_guest.range((guest, 0)..(guest + 1, 0)).map(|(_, ticket)| *ticket)
    }

    /// The claim that holds the lock for which `ticket` is waiting.
    fn blocker(&self, ticket: Ticket) -> Option<&Claim> {
        let waiting = self.claims.get(&ticket).filter(|claim| !claim.held)?;
        self.claims.get(&self.first(&waiting.name)?).filter(|first| first.held)
    }

    fn set_due(&mut self, ticket: Ticket, due: Option<Duration>) {
        if let Some(claim) = self.claims.get_mut(&ticket) {
            if let Some(old) = std::mem::replace(&mut claim.due, due) {
                self.agenda.remove(&(old, ticket));
            }
            self.agenda.extend(due.map(|due| (due, ticket)));
        }
    }

    pub(super) fn next_due(&self) -> Option<Duration> {
        self.agenda.first().map(|(due, _)| *due)
    }

    /// The claims by which `start` waits, through other guests, for itself.
    fn cycle(&self, start: GuestId) -> Option<Vec<Ticket>> {
        // For each guest that is reached, the claim that waits for it.
        let mut reached_by = BTreeMap::new();
        let mut frontier = vec![start];
        while let Some(guest) = frontier.pop() {
            for ticket in self.of_guest(guest) {
                // Two tasks of one guest may well queue behind each other.
                let Some(holder) =
                    self.blocker(ticket).map(|claim| claim.guest).filter(|holder| *holder != guest)
                else {
                    continue;
                };
                if holder == start {
                    let earlier = |ticket: &Ticket| reached_by.get(&self.claims[ticket].guest).copied();
                    let mut cycle: Vec<_> = std::iter::successors(Some(ticket), earlier).collect();
                    cycle.reverse();
                    return Some(cycle);
                } else if let Entry::Vacant(entry) = reached_by.entry(holder) {
                    entry.insert(ticket);
                    frontier.push(holder);
                }
            }
        }
        None
    }
}

impl LocksNow<'_> {
    fn emit(&mut self, guest: GuestId, kind: Kind) {
        self.outbox.emit(kind, Some(self.names[guest].clone()), self.now);
    }

    pub(crate) fn claim(&mut self, guest: GuestId, name: Arc<str>, lease: Option<Duration>, ticket: Ticket) {
        self.locks.queues.insert((name.clone(), ticket));
        self.locks.by_guest.insert((guest, ticket));
        self.locks.claims.insert(
            ticket,
            Claim { name: name.clone(), guest, lease, held: false, outsider: None, due: None },
        );
        if self.locks.first(&name) == Some(ticket) {
            self.outbox.actions.push_back(Action::CheckTicket(ticket));
        } else {
            self.emit_waiting(ticket);
            self.report_cycle(guest);
        }
    }

    /// Answers [`Action::CheckTicket`], with whoever in another process is ahead.
    pub(crate) fn checked(&mut self, ticket: Ticket, outsider: Option<String>) {
        let is_next = |claim: &&Claim| !claim.held && self.locks.first(&claim.name) == Some(ticket);
        let Some(Claim { name, guest, lease, outsider: known, .. }) =
            self.locks.claims.get(&ticket).filter(is_next)
        else {
            return;
        };
        let (name, guest, is_news, held) = (name.clone(), *guest, *known != outsider, outsider.is_none());
        let wait = if held { *lease } else { Some(RETRY) };
        self.locks.set_due(ticket, wait.and_then(|wait| self.now.checked_add(wait)));
        self.locks.claims.entry(ticket).and_modify(|claim| (claim.held, claim.outsider) = (held, outsider));
        if held {
            self.emit(guest, Kind::LockGranted { name, token: ticket });
            self.outbox.actions.push_back(Action::Wake(guest));
            self.report_cycle(guest);
        } else if is_news {
            self.emit_waiting(ticket);
        }
    }

    fn emit_waiting(&mut self, ticket: Ticket) {
        if let (Some(claim), LockState::Waiting { holder }) =
            (self.locks.claims.get(&ticket), self.state(ticket))
        {
            self.emit(claim.guest, Kind::LockWaiting { name: claim.name.clone(), holder });
        }
    }

    fn report_cycle(&mut self, guest: GuestId) {
        if let Some(cycle) = self.locks.cycle(guest) {
            let claims = cycle.iter().map(|ticket| &self.locks.claims[ticket]);
            let (guests, locks) =
                claims.map(|claim| (self.names[claim.guest].clone(), claim.name.clone())).unzip();
            self.emit(guest, Kind::LockCycle { guests, locks });
        }
    }

    pub(crate) fn state(&self, ticket: Ticket) -> LockState {
        match self.locks.claims.get(&ticket) {
            // The lease is over at its time, even if the world is late to act on that.
            Some(claim) if claim.held && claim.due.is_none_or(|due| self.now < due) => LockState::Held,
            Some(claim) if !claim.held => {
                let first = self.locks.first(&claim.name).and_then(|first| self.locks.claims.get(&first));
                let holder = first.and_then(|first| match first.held {
                    true => Some(self.names[first.guest].to_string()),
                    false => first.outsider.clone(),
                });
                LockState::Waiting { holder }
            }
            _ => LockState::Expired,
        }
    }

    /// Starts a held claim's lease again. Returns false unless it is held.
    pub(crate) fn renew(&mut self, ticket: Ticket) -> bool {
        let held = self.state(ticket) == LockState::Held;
        if let Some(lease) = self.locks.claims.get(&ticket).and_then(|claim| claim.lease).filter(|_| held) {
            self.locks.set_due(ticket, self.now.checked_add(lease));
        }
        held
    }

    pub(crate) fn release(&mut self, ticket: Ticket, reason: Release) {
        self.locks.set_due(ticket, None);
        let Some(Claim { name, guest, held, outsider, .. }) = self.locks.claims.remove(&ticket) else {
            return;
        };
        self.locks.queues.remove(&(name.clone(), ticket));
        self.locks.by_guest.remove(&(guest, ticket));
        self.outbox.actions.push_back(Action::VoidTicket(ticket));
        if let Some(next) = self.locks.first(&name).filter(|next| *next > ticket) {
            // Whoever was ahead of this claim is ahead of the next, until the world says otherwise.
            self.locks.claims.entry(next).and_modify(|next| next.outsider = outsider);
            self.outbox.actions.push_back(Action::CheckTicket(next));
        }
        if held {
            self.emit(guest, Kind::LockReleased { name, token: ticket, reason });
        } else if reason == Release::Dropped {
            self.emit(guest, Kind::LockAbandoned { name });
        }
    }

    /// How far each of a guest's claims has got.
    pub(super) fn states(&self, guest: GuestId) -> BTreeMap<Ticket, LockState> {
        self.locks.of_guest(guest).map(|ticket| (ticket, self.state(ticket))).collect()
    }

    /// A guest that has died stops waiting at once. Returns the [states](Self::states) from just before.
    pub(super) fn leave_queues(&mut self, guest: GuestId) -> BTreeMap<Ticket, LockState> {
        let states = self.states(guest);
        for (ticket, _) in states.iter().filter(|(_, state)| matches!(state, LockState::Waiting { .. })) {
            self.release(*ticket, Release::Ended);
        }
        states
    }

    /// The locks that it held pass on only now that it is reaped.
    pub(super) fn release_all(&mut self, guest: GuestId) {
        let tickets: Vec<_> = self.locks.of_guest(guest).collect();
        tickets.into_iter().for_each(|ticket| self.release(ticket, Release::Ended));
    }

    /// Does the first thing that has come due, and returns whether there was one.
    pub(super) fn tick(&mut self) -> bool {
        let Some(&(_, ticket)) = self.locks.agenda.first().filter(|(due, _)| *due <= self.now) else {
            return false;
        };
        if self.locks.claims[&ticket].held {
            self.release(ticket, Release::Expired);
        } else {
            self.locks.set_due(ticket, None);
            self.outbox.actions.push_back(Action::CheckTicket(ticket));
        }
        true
    }
}
