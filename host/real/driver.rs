//! Drives the supervisor in real time.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use wasmtime::Engine;

use super::crowd::{Crowd, Progress};
use super::life::{Launcher, Remote, age_of};
use super::tickets::Tickets;
use super::turns::{Turns, lock_unqueued};
use super::wasi::Metered;
use crate::guest::Run;
use crate::lifecycle::{Action, GuestId, Remains, Supervisor, Ticket, earliest};
use crate::panics::caught;
use crate::record::{Cause, Event, Kind};
use crate::scenario::Stimulus;
use crate::{Error, Outcome, Signal, lock};

/// While a guest computes, it is made to yield this often so that its timers and sockets are served.
pub(crate) const TICK: Duration = Duration::from_millis(2);
const KILLED: Cause = Cause::Signal { signal: Signal::Kill };

pub(super) struct Driver {
    this: Weak<Self>,
    engine: Engine,
    began: Instant,
    launchers: Vec<Launcher>,
    tickets: Tickets,
    state: Mutex<State>,
    /// Something is due sooner than the timer thread thinks.
    timer: Condvar,
    /// There are events for the observer.
    observer: Condvar,
    /// The observer has caught up, or a guest that waited for it was killed.
    room: Condvar,
    end: Condvar,
    /// How many guests are on a core. With none, the epoch stands still, so an idle run costs nothing.
    computing: AtomicUsize,
    ticking: AtomicBool,
    pub(super) turns: Turns,
}

struct State {
    supervisor: Supervisor,
    remotes: Vec<Option<Arc<Remote>>>,
    /// When the timer thread will next wake by itself.
    alarm: Option<Duration>,
    observer_is_waiting: bool,
    /// Tells the scripted peers how far the guests have got, for as long as they have more to report.
    crowd: Option<watch::Sender<Progress>>,
    failure: Option<Error>,
}

impl State {
    fn is_over(&self) -> bool {
        self.supervisor.is_finished() && self.crowd.is_none()
    }
}

impl Driver {
    pub(super) fn start(run: super::Run) -> Result<Arc<Self>, Error> {
        let super::Run { engine, supervisor, launchers, crowd, tickets } = run;
        let remotes = vec![None; launchers.len()];
        let driver = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            engine,
            began: Instant::now(),
            launchers,
            tickets,
            state: Mutex::new(State {
                supervisor,
                remotes,
                alarm: None,
                observer_is_waiting: false,
                crowd: None,
                failure: None,
            }),
            timer: Condvar::new(),
            observer: Condvar::new(),
            room: Condvar::new(),
            end: Condvar::new(),
            computing: AtomicUsize::new(0),
            ticking: AtomicBool::new(false),
            turns: Turns::new(),
        });
        crowd.map(|crowd| driver.seat(crowd)).transpose()?;
        driver.act(Supervisor::tick);
        let timer = driver.clone();
        // tokio's timers round up to a millisecond and stop while a guest spins, so deadlines have a thread.
        let spawned = thread::Builder::new().name("deadlines".into()).spawn(move || timer.keep_time());
        spawned.map(|_| driver.clone()).map_err(Error::host).inspect_err(|_| driver.abort())
    }

    fn seat(self: &Arc<Self>, crowd: Crowd) -> Result<(), Error> {
        let (sender, progress) = watch::channel(Progress::default());
        lock(&self.state).crowd = Some(sender);
        let driver = self.clone();
        let run = move || {
            crowd.run(&driver, &progress);
            let mut state = lock(&driver.state);
            state.crowd = None;
            driver.dispatch(&mut state);
        };
        thread::Builder::new().name("peers".into()).spawn(run).map(drop).map_err(Error::host)
    }

    pub(super) fn began(&self) -> Instant {
        self.began
    }

    /// Records an event of the scripted peers.
    pub(super) fn emit(&self, kind: Kind) {
        drop(self.wait_until(&self.room, |State { supervisor, .. }| {
            !supervisor.outbox.is_full() || supervisor.is_finished()
        }));
        self.act(|supervisor, now| supervisor.emit(kind, now));
    }

    pub(super) fn client_done(&self) {
        self.act(Supervisor::client_done);
    }

    /// Lets the supervisor act, and carries out what it decides.
    fn act(&self, act: impl FnOnce(&mut Supervisor, Duration)) {
        self.act_with(lock(&self.state), act);
    }

    /// The same, on a guest's own thread.
    fn act_for_guest(&self, act: impl FnOnce(&mut Supervisor, Duration)) {
        self.act_with(lock_unqueued(&self.state), act);
    }

    fn act_with(&self, mut state: MutexGuard<'_, State>, act: impl FnOnce(&mut Supervisor, Duration)) {
        act(&mut state.supervisor, self.now());
        self.dispatch(&mut state);
    }

    fn dispatch(&self, state: &mut State) {
        while let Some(action) = state.supervisor.outbox.actions.pop_front() {
            self.carry_out(state, action);
        }
        let finished = state.supervisor.is_finished();
        if let Some(crowd) = &state.crowd {
            let progress = Progress { ready: state.supervisor.ready_at().is_some(), finished };
            crowd.send_if_modified(|known| std::mem::replace(known, progress) != progress);
        }
        let due = state.supervisor.next_due();
        if finished || earliest([due, state.alarm]) != state.alarm {
            state.alarm = due;
            self.timer.notify_one();
        }
        if (finished || state.supervisor.outbox.has_events())
            && std::mem::take(&mut state.observer_is_waiting)
        {
            self.observer.notify_one();
        }
        if finished {
            self.end.notify_all();
            self.room.notify_all();
        }
    }

    fn carry_out(&self, state: &mut State, action: Action) {
        tracing::debug!(?action, "supervising");
        let (State { supervisor, remotes, .. }, now) = (&mut *state, self.now());
        match action {
            Action::Start(guest) => self.launch(state, guest),
            Action::Wake(guest) => remotes[guest].iter().for_each(|remote| remote.wake()),
            Action::Kill(guest) => {
                remotes[guest].iter().for_each(|remote| remote.kill());
                self.engine.increment_epoch();
                self.room.notify_all();
            }
            Action::Explain(guest) => {
                let snapshot = remotes[guest].as_ref().map(|remote| remote.vitals.snapshot(now, &age_of));
                supervisor.explain(guest, now, snapshot.unwrap_or_default());
            }
            Action::Abandon(guest) => {
                if let Some(remote) = &remotes[guest] {
                    // The file system may be what is stuck, so it is not asked about any path.
                    let mut remains = remote.vitals.remains(now, &|_| None);
                    remains.snapshot.polling.clear();
                    supervisor.ended(guest, now, remains);
                }
                supervisor.stalled(guest, now);
            }
            Action::CheckTicket(ticket) => match self.tickets.ahead_of(ticket) {
                Ok(outsider) => supervisor.locks(now).checked(ticket, outsider),
                Err(reason) => self.fail(state, Error::Locks { path: self.tickets.folder().into(), reason }),
            },
            Action::VoidTicket(ticket) => self.tickets.void(ticket),
            // `Run::new` refuses the triggers that lead to these.
            Action::Inject(..) | Action::CutPower(_) => {}
        }
    }

    fn launch(&self, state: &mut State, guest: GuestId) {
        let Some(driver) = self.this.upgrade() else { return };
        let (name, life) = (state.supervisor.name(guest).clone(), state.supervisor.life(guest).number());
        let remote = Arc::new(self.launchers[guest].new_remote(name, life));
        state.remotes[guest] = Some(remote.clone());
        let live = move || {
            let lived = caught(|| driver.launchers[guest].live(guest, &driver, &remote))
                .map_err(Error::Host)
                .flatten();
            let mut state = lock_unqueued(&driver.state);
            driver.reap(&mut state, guest, lived);
            driver.dispatch(&mut state);
        };
        if let Err(error) = thread::Builder::new().name("guest".into()).spawn(live) {
            self.reap(state, guest, Err(Error::host(error)));
        }
    }

    /// A failure of the host's own ends the whole run.
    fn fail(&self, state: &mut State, error: Error) {
        state.failure.get_or_insert(error);
        state.supervisor.kill_all(&KILLED, self.now());
    }

    fn reap(&self, state: &mut State, guest: GuestId, lived: Result<(), Error>) {
        let now = self.now();
        if let Err(error) = lived {
            self.fail(state, error);
            state.supervisor.ended(guest, now, Remains::default());
        }
        state.supervisor.reaped(guest, now);
    }

    fn keep_time(&self) {
        let mut state = lock(&self.state);
        loop {
            state.supervisor.tick(self.now());
            self.dispatch(&mut state);
            if state.supervisor.is_finished() {
                return;
            }
            // Cleared before the count is read, so a guest that starts in between sees it and wakes us.
            self.ticking.store(false, SeqCst);
            let tick = (self.computing.load(SeqCst) > 0 || self.turns.are_used_up()).then(|| {
                self.ticking.store(true, SeqCst);
                self.now() + TICK
            });
            state.alarm = earliest([state.supervisor.next_due(), tick]);
            let pause = state.alarm.map_or(Duration::MAX, |alarm| alarm.saturating_sub(self.now()));
            state = self.timer.wait_timeout(state, pause).unwrap_or_else(PoisonError::into_inner).0;
            if tick.is_some() {
                self.engine.increment_epoch();
                self.turns.tick();
            }
        }
    }

    /// Runs a guest's code with the epoch ticking.
    pub(super) fn computing<R>(&self, poll: impl FnOnce() -> R) -> R {
        self.computing.fetch_add(1, SeqCst);
        if !self.ticking.swap(true, SeqCst) {
            let _in_step_with_the_timer = lock_unqueued(&self.state);
            self.timer.notify_one();
        }
        let result = poll();
        self.computing.fetch_sub(1, SeqCst);
        result
    }

    pub(super) fn ended(&self, guest: GuestId, stopped: Duration, remains: Remains) {
        self.act_for_guest(|supervisor, _| supervisor.ended(guest, stopped, remains));
    }

    pub(super) fn apply(&self, stimulus: Stimulus) {
        self.act(|supervisor, now| supervisor.apply_to_all(stimulus, now));
    }

    pub(super) fn abort(&self) {
        self.act(|supervisor, now| supervisor.kill_all(&KILLED, now));
    }

    /// Replaces `events` with the next ones. Returns false once there will be no more.
    pub(super) fn next_events(&self, events: &mut Vec<Event>) -> bool {
        let mut state = self.wait_until(&self.observer, |state| {
            let has_news = state.supervisor.outbox.has_events() || state.is_over();
            state.observer_is_waiting = !has_news;
            has_news
        });
        if state.supervisor.outbox.is_full() {
            self.room.notify_all();
        }
        state.supervisor.outbox.take_events(events);
        !events.is_empty()
    }

    pub(super) fn wait_for_end(&self) -> Outcome {
        self.wait_until(&self.end, |state| state.supervisor.is_finished()).supervisor.outcome()
    }

    pub(super) fn outcome(&self) -> Result<Outcome, Error> {
        let mut state = lock(&self.state);
        state.failure.take().map_or_else(|| Ok(state.supervisor.outcome()), Err)
    }

    fn wait_until(
        &self,
        change: &Condvar,
        mut done: impl FnMut(&mut State) -> bool,
    ) -> MutexGuard<'_, State> {
        change.wait_while(lock(&self.state), |state| !done(state)).unwrap_or_else(PoisonError::into_inner)
    }
}

impl Run for Driver {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn supervise(&self, guest: GuestId, act: &mut dyn FnMut(&mut Supervisor, Duration)) {
        let must_wait = |State { supervisor, .. }: &mut State| {
            supervisor.outbox.is_full() && supervisor.life(guest).is_alive()
        };
        let state = self.room.wait_while(lock_unqueued(&self.state), must_wait);
        self.act_with(state.unwrap_or_else(PoisonError::into_inner), act);
    }

    fn take_ticket(&self, guest: GuestId, name: &str) -> wasmtime::Result<Ticket> {
        self.tickets.take(name, &self.launchers[guest].settings.name()).map_err(|reason| {
            let mut state = lock(&self.state);
            self.fail(&mut state, Error::Locks { path: self.tickets.folder().into(), reason });
            self.dispatch(&mut state);
            wasmtime::format_err!("the host cannot queue for locks")
        })
    }
}

impl Metered for Driver {
    fn burned(&self, guest: GuestId, fuel: u64) {
        self.act_for_guest(|supervisor, now| supervisor.burned(guest, now, fuel));
    }
}
