//! Drives the lifecycle of one instance.
//!
//! Each instance has a supervisor to itself, so instances share no lock and the rules are a run's own.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Notify, SetOnce};
use wasmtime::Engine;

use super::Ended;
use super::site::Site;
use crate::guest::{Run, Vitals, hear_signals};
use crate::lifecycle::{Action, GuestId, Life, ListenerId, Remains, Supervisor, Ticket, Turn, earliest};
use crate::real::wasi::{Metered, Operations};
use crate::record::{Cause, Deadline, Event, Kind, nanos};
use crate::scenario::Stimulus;
use crate::{Signal, lock};

/// The instance's position among the guests of its supervisor.
pub(super) const ONLY: GuestId = 0;
const NEVER: u64 = u64::MAX;
/// In place of a call's deadline, once the clock has found it passed.
const EXPIRED: u64 = NEVER - 1;
const MAX_UNTOLD: usize = 1024;

pub(super) struct Keeper {
    /// Which of the plugin's instances it is, from 1. Events also give it as the life.
    pub(super) number: u32,
    pub(super) vitals: Arc<Vitals>,
    site: Arc<Site>,
    pub(super) engine: Engine,
    books: Mutex<Books>,
    /// Held while events are on their way to the observer, so that whoever waits for the end also waits for them.
    telling: Mutex<()>,
    /// Of the call in progress, in nanoseconds on the site's clock.
    call_deadline: AtomicU64,
    /// The total of fuel at which the call in progress has burned its own.
    call_fuel: AtomicU64,
    computing: AtomicBool,
    faulted: AtomicBool,
    /// There is news for whoever is polling the guest.
    nudge: Notify,
    ended: SetOnce<Ended>,
    /// It has been reaped, or that has stalled.
    finished: SetOnce<()>,
}

struct Books {
    supervisor: Supervisor,
    listener: ListenerId,
    /// Only the instance's own task passes these on, so an observer cannot hold up the clock.
    untold: Vec<Event>,
    fault: Option<String>,
}

impl Keeper {
    pub(super) fn new(number: u32, site: &Arc<Site>, engine: Engine, vitals: Arc<Vitals>) -> Arc<Self> {
        let (mut supervisor, now) =
            (Supervisor::new(&site.scenario, &[], site.is_metered()), site.clock.now());
        supervisor.tick(now);
        let listener = supervisor.with_life(ONLY, now, |life, _| life.listen(&Signal::CATCHABLE));
        let keeper = Arc::new(Self {
            number,
            vitals,
            site: site.clone(),
            engine,
            books: Mutex::new(Books { supervisor, listener, untold: Vec::new(), fault: None }),
            telling: Mutex::default(),
            call_deadline: NEVER.into(),
            call_fuel: NEVER.into(),
            computing: false.into(),
            faulted: false.into(),
            nudge: Notify::new(),
            ended: SetOnce::new(),
            finished: SetOnce::new(),
        });
        site.clock.watch(keeper.clone());
        keeper
    }

    /// Runs the guest's code until it returns or is killed, even in a host call.
    pub(super) async fn attend<R>(&self, code: impl Future<Output = R>) -> Option<R> {
        let mut code = pin!(code);
        while !self.vitals.is_killed() {
            let step = poll_fn(|context| {
                self.computing.store(true, SeqCst);
                self.site.clock.stir();
                let poll = code.as_mut().poll(context);
                self.computing.store(false, SeqCst);
                poll
            });
            tokio::select! {
                biased;
                result = step => return Some(result).filter(|_| !self.vitals.is_killed()),
                () = self.nudge.notified() => self.tell(),
            }
        }
        None
    }

    pub(super) fn begin_call(&self, deadline: Option<Duration>, fuel: Option<u64>) {
        if self.site.is_metered() {
            let burned = lock(&self.books).supervisor.life(ONLY).meter.fuel_at(Duration::MAX);
            self.call_fuel.store(burned.saturating_add(fuel.unwrap_or(NEVER)), SeqCst);
        }
        self.call_deadline
            .store(deadline.map(nanos::of).filter(|due| *due < EXPIRED).unwrap_or(NEVER), SeqCst);
    }

    /// Returns whether the call was in time. If it was, its deadline can no longer strike.
    pub(super) fn end_call(&self) -> bool {
        if self.site.is_metered() {
            self.call_fuel.store(NEVER, SeqCst);
        }
        let in_time = self.call_deadline.swap(NEVER, SeqCst) != EXPIRED;
        if !in_time {
            self.kill(Cause::Deadline { deadline: Deadline::Call });
        }
        in_time
    }

    /// Makes a guest that is computing yield to its executor.
    pub(super) fn interrupt_if_computing(&self) -> bool {
        let computing = self.computing.load(SeqCst);
        if computing {
            self.engine.increment_epoch();
        }
        computing
    }

    /// Does what has come due, and returns when something next will.
    pub(super) fn tick(&self) -> Option<Duration> {
        let now = self.site.clock.now();
        let due = self.act(|books, now| books.supervisor.tick(now)).supervisor.next_due();
        let deadline = self.call_deadline.load(SeqCst);
        let call_due = (deadline < EXPIRED).then(|| Duration::from_nanos(deadline));
        // The exchange fails if that call has ended meanwhile, which keeps the kill from the next one.
        if call_due.is_some_and(|due| due <= now)
            && self.call_deadline.compare_exchange(deadline, EXPIRED, SeqCst, SeqCst).is_ok()
        {
            self.kill(Cause::Deadline { deadline: Deadline::Call });
        }
        earliest([call_due, due])
    }

    /// Sends a signal that the host heard at the time `at`, from which a stop's deadline runs.
    pub(super) fn signal(&self, signal: Signal, at: Duration) {
        drop(self.act(|Books { supervisor, listener, .. }, _| {
            supervisor.apply_to_all(Stimulus::Signal(signal), at);
            supervisor.with_life(ONLY, at, |life, turn| hear_signals(life, turn, *listener));
        }));
        self.site.clock.stir();
    }

    /// The same, and starts the drain even if the signal is not one that asks for it.
    pub(super) fn drain(&self, signal: Signal, at: Duration) {
        self.signal(signal, at);
        drop(self.act(|books, _| books.supervisor.with_life(ONLY, at, Life::retire)));
        self.site.clock.stir();
    }

    pub(super) fn life(&self, act: impl FnOnce(&mut Life, &mut Turn)) {
        drop(self.act(|books, now| books.supervisor.with_life(ONLY, now, act)));
        self.site.clock.stir();
    }

    pub(super) fn kill(&self, cause: Cause) {
        self.life(|life, turn| life.kill(turn, cause));
    }

    /// Whether the guest has declared a fault, and so is to take no more calls.
    pub(super) fn has_faulted(&self) -> bool {
        self.faulted.load(SeqCst)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.ended.initialized()
    }

    /// The instance's store is gone. `cause` is how it ended by itself. Only the first report counts.
    pub(super) fn end(&self, cause: Option<Cause>) -> &Ended {
        if !self.has_ended() {
            let remains = Remains { cause, ..self.vitals.remains(self.site.clock.now(), &|_| None) };
            drop(self.act(|books, now| books.supervisor.ended(ONLY, now, remains)));
            self.tell();
        }
        self.ended.get().expect("a supervisor ends each life with an event")
    }

    /// Waits for the file operations of a life that has ended, and tells the observer if they stall.
    pub(super) async fn outlast(&self, operations: &Operations) {
        self.site.clock.stir();
        tokio::select! {
            () = operations.over() => {}
            _ = self.ended() => operations.over().await,
        }
    }

    /// Its file operations are over too, so its locks pass on.
    pub(super) fn reap(&self) {
        drop(self.act(|books, now| books.supervisor.reaped(ONLY, now)));
        self.tell();
    }

    /// Returns once it has been reaped, or that has stalled.
    pub(super) async fn ended(&self) -> Ended {
        self.finished.wait().await;
        let ended = self.ended.wait().await.clone();
        self.tell();
        ended
    }

    /// Passes the events so far to the observer.
    pub(super) fn tell(&self) {
        let _telling = lock(&self.telling);
        let events = std::mem::take(&mut self.act(|_, _| ()).untold);
        events.iter().for_each(|event| self.site.observe(event));
    }

    /// Lets the supervisor act, and carries out what it decides.
    fn act(&self, act: impl FnOnce(&mut Books, Duration)) -> MutexGuard<'_, Books> {
        let (mut books, now) = (lock(&self.books), self.site.clock.now());
        act(&mut books, now);
        while let Some(action) = books.supervisor.outbox.actions.pop_front() {
            self.carry_out(&mut books.supervisor, action, now);
        }
        if books.supervisor.outbox.has_events() {
            let mut events = Vec::new();
            books.supervisor.outbox.take_events(&mut events);
            for event in events {
                self.note(
                    &mut books,
                    Event { instance: Some(self.number), ..event.later(Duration::ZERO, self.number) },
                );
            }
        }
        if books.supervisor.is_finished() && self.finished.set(()).is_ok() {
            self.site.clock.forget(self);
        }
        books
    }

    fn carry_out(&self, supervisor: &mut Supervisor, action: Action, now: Duration) {
        match action {
            Action::Wake(_) => self.nudge.notify_one(),
            Action::Kill(_) => {
                self.vitals.kill();
                self.engine.increment_epoch();
                self.nudge.notify_one();
            }
            // Its caller has stopped polling it, a host function is blocking its thread, or a file is stuck.
            Action::Abandon(_) => {
                supervisor.ended(ONLY, now, self.vitals.remains(now, &|_| None));
                supervisor.stalled(ONLY, now);
            }
            Action::CheckTicket(ticket) => {
                // A queue that cannot be read may have someone in it.
                let ahead =
                    self.site.tickets.ahead_of(ticket).unwrap_or_else(|error| Some(error.to_string()));
                supervisor.locks(now).checked(ticket, ahead);
            }
            Action::VoidTicket(ticket) => self.site.tickets.void(ticket),
            // The pool starts instances, and the settings that lead to the rest are refused.
            Action::Start(_) | Action::Explain(_) | Action::Inject(..) | Action::CutPower(_) => {}
        }
    }

    fn note(&self, books: &mut Books, event: Event) {
        match &event.kind {
            Kind::Stopping { reason } => {
                books.fault.get_or_insert_with(|| reason.clone());
                self.faulted.store(true, SeqCst);
            }
            Kind::Ended(ending) => {
                let _ = self.ended.set(Ended { ending: (**ending).clone(), fault: books.fault.take() });
            }
            _ => {}
        }
        // Only signals can pile up here, on an instance that is idle.
        if books.untold.len() < MAX_UNTOLD || matches!(event.kind, Kind::Ended(_) | Kind::ReapingStalled) {
            books.untold.push(event);
        }
    }
}

impl Run for Keeper {
    fn now(&self) -> Duration {
        self.site.clock.now()
    }

    fn supervise(&self, _: GuestId, act: &mut dyn FnMut(&mut Supervisor, Duration)) {
        drop(self.act(|books, now| act(&mut books.supervisor, now)));
        self.tell();
    }

    fn take_ticket(&self, _: GuestId, name: &str) -> wasmtime::Result<Ticket> {
        let tickets = &self.site.tickets;
        tickets.take(name, &self.site.name).map_err(|reason| {
            wasmtime::format_err!("{}", crate::Error::Locks { path: tickets.folder().into(), reason })
        })
    }
}

impl Metered for Keeper {
    fn burned(&self, _: GuestId, fuel: u64) {
        if fuel > self.call_fuel.load(SeqCst) {
            self.kill(Cause::Deadline { deadline: Deadline::CallFuel });
        }
        drop(self.act(|books, now| books.supervisor.burned(ONLY, now, fuel)));
    }
}
