//! Runs one execution: always whatever is due first.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::closing::Closer;
use super::disk::Disk;
use super::folders::Seeded;
use super::machine::Machine;
use super::net::{Network, Owner};
use super::peers::Peers;
use super::trace::Trace;
use super::wasi::{Process, Sim};
use super::{Execution, Inspection, Plan, Prepared, Setup, Simulator};
use crate::guest::{Makers, Neighbours, Run, State, Vitals};
use crate::lifecycle::{Action, Agenda, GuestId, Remains, Supervisor, Ticket, earliest};
use crate::record::{Cause, Deadline, Event};
use crate::scenario::Fault;
use crate::scenario::peer::Count;
use crate::{Error, lock};

/// Only one thread ever takes this lock, but Wasmtime needs all that a store holds to be `Send`.
/// It must be free whenever a guest is polled or dropped.
pub(super) type Shared = Mutex<Machine>;

impl Run for Shared {
    fn now(&self) -> Duration {
        lock(self).now
    }

    fn supervise(&self, _: GuestId, act: &mut dyn FnMut(&mut Supervisor, Duration)) {
        let machine = &mut *lock(self);
        act(&mut machine.supervisor, machine.now);
    }

    fn take_ticket(&self, _: GuestId, _: &str) -> wasmtime::Result<Ticket> {
        let machine = &mut *lock(self);
        machine.tickets += 1;
        Ok(machine.tickets)
    }
}

/// A life in progress. Dropping it closes all that the guest holds.
struct Running {
    vitals: Arc<Vitals>,
    fuel: Arc<AtomicU64>,
    code: Pin<Box<dyn Future<Output = wasmtime::Result<Option<Cause>>>>>,
}

pub(super) struct Scheduler<'a> {
    shared: Arc<Shared>,
    seeded: &'a Seeded,
    guests: &'a [Arc<Prepared>],
    makers: Option<Arc<Makers>>,
    lives: Vec<Option<Running>>,
    peers: Peers,
    horizon_fuel: u64,
    /// A power loss takes effect on the disk once its victims have let go of their files.
    power_loss: Option<u64>,
    before_power_loss: Option<Disk>,
    earlier_lives: u32,
    closer: Option<Closer>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(
        simulator: &'a Simulator,
        guests: &'a [Arc<Prepared>],
        setup: Setup,
        plan: &Plan,
    ) -> Result<Self, Error> {
        let scenario = &simulator.scenario;
        let Setup { disk, earlier_time, earlier_lives, closing, traced, .. } = setup;
        let is_endless = || scenario.clients.iter().any(|client| client.request_count() == Count::Endless);
        let mut machine = Machine {
            now: Duration::ZERO,
            supervisor: Supervisor::new(scenario, &plan.faults, true),
            disk,
            net: Network::default(),
            agenda: Agenda::new(guests.len() + scenario.servers.len() + scenario.clients.len()),
            cores: guests.iter().map(|_| Default::default()).collect(),
            seed: plan.seed.unwrap_or(scenario.seed),
            horizon: scenario.horizon.0,
            fuel: 0,
            toil: 0,
            calls: 0,
            tickets: 0,
            earlier_time,
            frozen_until: Duration::ZERO,
            trace: traced.then(Trace::with_room),
        };
        Ok(Self {
            peers: Peers::new(scenario, &mut machine)?,
            shared: Arc::new(Mutex::new(machine)),
            seeded: &simulator.seeded,
            guests,
            makers: scenario.has_many_lives().then(Arc::default),
            lives: guests.iter().map(|_| None).collect(),
            horizon_fuel: scenario.horizon_fuel,
            power_loss: None,
            before_power_loss: None,
            earlier_lives,
            closer: closing.map(|closing| Closer::new(closing, is_endless())),
        })
    }

    fn machine(&self) -> MutexGuard<'_, Machine> {
        lock(&self.shared)
    }

    pub(super) fn run(
        mut self,
        mut observer: impl FnMut(&mut Vec<Event>) -> Result<(), Error>,
    ) -> Result<(Execution, Inspection), Error> {
        let mut events = Vec::with_capacity(Event::FIRST_BATCH);
        loop {
            self.carry_out_actions();
            let mut machine = lock(&self.shared);
            let finished = machine.supervisor.is_finished();
            if finished {
                self.peers.finish(&mut machine);
            }
            if machine.supervisor.outbox.has_events() {
                machine.supervisor.outbox.take_events(&mut events);
            }
            observer(&mut events)?;
            events.clear();
            if finished {
                let disk = std::mem::replace(&mut machine.disk, Disk::new(Default::default()));
                let inspection = Inspection {
                    trace: machine.trace.take().unwrap_or_default(),
                    before_power_loss: self.before_power_loss.take(),
                    fuel: machine.fuel,
                    overran: self.closer.as_ref().is_some_and(|closer| closer.overran),
                };
                return Ok((
                    Execution { outcome: machine.supervisor.outcome(), disk, calls: machine.calls },
                    inspection,
                ));
            }
            if let Some(guest) =
                advance(&mut machine, &mut self.peers, self.closer.as_mut(), self.horizon_fuel)
            {
                drop(machine);
                self.poll(guest)?;
            }
        }
    }

    fn poll(&mut self, guest: GuestId) -> Result<(), Error> {
        let Some(life) = &mut self.lives[guest] else { return Ok(()) };
        // Nothing needs a waker: the machine knows what each guest is waiting for.
        match life.code.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(cause) => self.end(guest, cause.map_err(Error::Host)?),
            Poll::Pending => {
                let (blocked, fuel) = (life.vitals.ledger().is_waiting(), life.fuel.load(Ordering::Relaxed));
                self.machine().suspend(guest, blocked, fuel);
            }
        }
        Ok(())
    }

    fn carry_out_actions(&mut self) {
        loop {
            let action = self.machine().supervisor.outbox.actions.pop_front();
            match (action, self.power_loss) {
                (Some(action), _) => self.carry_out(action),
                (None, Some(choice)) => {
                    self.power_loss = None;
                    let disk = &mut lock(&self.shared).disk;
                    let left = disk.power_loss().state(choice);
                    self.before_power_loss = Some(std::mem::replace(disk, left));
                }
                (None, None) => return,
            }
        }
    }

    fn carry_out(&mut self, action: Action) {
        match action {
            Action::Start(guest) => self.start(guest),
            Action::Wake(guest) => self.machine().wake(guest),
            Action::Kill(guest) => {
                self.lives[guest].iter().for_each(|life| life.vitals.kill());
                self.machine().trace_step(guest, false);
                self.end(guest, None);
            }
            Action::Explain(guest) => {
                let machine = &mut *self.machine();
                let age_of = |path: &_| self.seeded.age_of(&machine.disk, machine.date(), path);
                let snapshot =
                    self.lives[guest].as_ref().map(|life| life.vitals.snapshot(machine.now, &age_of));
                machine.supervisor.explain(guest, machine.now, snapshot.unwrap_or_default());
            }
            Action::CheckTicket(ticket) => {
                let machine = &mut *self.machine();
                machine.supervisor.locks(machine.now).checked(ticket, None);
            }
            Action::Inject(guest, Fault::Memory) => {
                self.lives[guest].iter().for_each(|life| life.vitals.inject_memory_fault())
            }
            Action::Inject(guest, fault) => self.machine().inject(guest, fault),
            Action::CutPower(choice) => {
                let machine = &mut *lock(&self.shared);
                (0..self.guests.len()).for_each(|guest| machine.net.vanish(Owner(guest)));
                // With its top bit set, a choice is itself a seed.
                let chosen_by_seed = || machine.derive_seed([machine.calls, u64::MAX]) as u64 | 1 << 63;
                self.power_loss = self.power_loss.or(Some(choice.unwrap_or_else(chosen_by_seed)));
            }
            // Simulated reaping takes no time, and there is no other process.
            Action::Abandon(_) | Action::VoidTicket(_) => {}
        }
    }

    fn start(&mut self, guest: GuestId) {
        let machine = &mut *lock(&self.shared);
        machine.start(guest);
        let (name, life) = (machine.supervisor.name(guest).clone(), machine.supervisor.life(guest).number());
        let seed = machine.derive_seed([guest as u64, (self.earlier_lives + life).into()]);
        let (prepared, process) = (self.guests[guest].clone(), Process::new(guest, self.shared.clone()));
        let vitals = prepared.program.new_vitals(Neighbours::new(
            name,
            life,
            prepared.provisions.clone(),
            self.makers.clone(),
        ));
        let context =
            prepared.program.new_context(guest, &prepared.settings, self.shared.clone(), vitals.clone());
        let fuel = Arc::<AtomicU64>::default();
        let world = Sim::new(process.clone(), prepared.clone(), seed, fuel.clone());
        let code = Box::pin(async move {
            let mut store = prepared.program.new_store(State { context, world })?;
            let cause = prepared.program.run(&mut store).await;
            // The guest has not ended until the clock gets there, and a signal may come first.
            store.data().world.pause_unless(Machine::catch_up).await;
            process.machine().trace_step(guest, false);
            Ok(cause)
        });
        self.lives[guest] = Some(Running { vitals, fuel, code });
    }

    fn end(&mut self, guest: GuestId, cause: Option<Cause>) {
        let Some(Running { vitals, code, .. }) = self.lives[guest].take() else { return };
        drop(code);
        let machine = &mut *self.machine();
        let now = machine.now;
        machine.stop(guest);
        let remains = vitals.remains(now, &|path| self.seeded.age_of(&machine.disk, machine.date(), path));
        machine.supervisor.ended(guest, now, Remains { cause, ..remains });
        machine.supervisor.reaped(guest, now);
    }
}

/// Moves the clock to whatever is due first and does it. If that is to poll a guest, returns the guest.
fn advance(
    machine: &mut Machine,
    peers: &mut Peers,
    closer: Option<&mut Closer>,
    horizon_fuel: u64,
) -> Option<GuestId> {
    peers.start_if_ready(machine);
    while let Some(Owner(actor)) = machine.net.next_woken() {
        match actor < machine.cores.len() {
            true => machine.wake(actor),
            false => machine.agenda.set(actor, Some(machine.now)),
        }
    }

    let supervisor_due = machine.supervisor.next_due();
    let due = earliest([supervisor_due, machine.agenda.next_due()]);
    if closer.is_some_and(|closer| closer.step_in(machine, due)) {
        return None;
    } else if due > Some(machine.now) {
        machine.trace_moments();
    }
    machine.now = machine.now.max(due.unwrap_or_default().min(machine.horizon));
    let deadline = match due {
        None => Deadline::Stuck,
        Some(due) if due > machine.horizon || machine.fuel > horizon_fuel => Deadline::Horizon,
        Some(_) if supervisor_due.is_some_and(|due| due <= machine.now) => {
            machine.supervisor.tick(machine.now);
            return None;
        }
        Some(_) => {
            let actor = machine.agenda.pop()?;
            machine.trace_turn(actor);
            if actor < machine.cores.len() {
                machine.resume(actor);
                return Some(actor);
            }
            peers.poll(actor, machine);
            return None;
        }
    };
    machine.supervisor.kill_all(&Cause::Deadline { deadline }, machine.now);
    None
}
