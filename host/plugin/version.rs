//! One compiled version of a plugin, and its instances from start to end.

use std::sync::Arc;
use std::time::Duration;

use scopeguard::ScopeGuard;
use wasmtime::{Engine, Result, UpdateDeadline};

use super::keeper::{Keeper, ONLY};
use super::site::{Site, off_the_executor};
use super::{CallError, Ended, Host, Store};
use crate::guest::{Exports, Hooks, Neighbours, Program, Reason, Source, State, cause_of, engine_config};
use crate::lifecycle::Life;
use crate::panics::{caught, caught_in};
use crate::real::wasi::{self, Access, Operations, Real};
use crate::record::{Cause, Trap};
use crate::{Error, LoadError, Problem};

/// Each pooled instance reserves gigabytes of address space.
const MAX_POOLED: usize = 1024;

/// Finds an instance's typed exports.
pub(super) type Bind<H, E> = dyn Fn(&mut Store<H>, &Exports) -> Result<E> + Send + Sync;

pub(super) struct Version {
    site: Arc<Site>,
    engine: Engine,
    program: Program<Real>,
    max_calls: u64,
}

impl Version {
    /// Without `wasm`, reads the guest's file.
    pub(super) async fn compile(site: &Arc<Site>, wasm: Option<Vec<u8>>) -> Result<Arc<Self>, Error> {
        let own = site.clone();
        off_the_executor(&site.runtime, move || Self::new(own, wasm).map(Arc::new)).await
    }

    fn new(site: Arc<Site>, wasm: Option<Vec<u8>>) -> Result<Self, Error> {
        let (settings, options) = (site.settings(), &site.options);
        let source = Arc::new(Source::plugin(settings, wasm)?);
        if options.serves_http && !source.handles_http {
            return Err(LoadError { path: settings.path.clone(), problem: Problem::NotAHandler }.into());
        }
        // As under `wasmtime serve`, a handler that is not written to be kept may count on a fresh instance.
        let usual = if options.serves_http && !source.has_hooks { 1 } else { u64::MAX };
        let max_calls = options.max_calls.map_or(usual, u64::from);

        let mut config = engine_config();
        config.epoch_interruption(true).consume_fuel(site.is_metered());
        // Pooling makes short lives cheap, but takes more address space than some machines allow.
        let pooled = (max_calls < u64::MAX && options.instances.get() <= MAX_POOLED).then(|| {
            let pool = crate::guest::pool(std::slice::from_ref(&source), options.instances);
            Engine::new(config.clone().allocation_strategy(pool)).ok()
        });
        let engine = pooled.flatten().map_or_else(|| Engine::new(&config), Ok).map_err(Error::Host)?;
        let program = Program::link(&source, &engine, &options.loader, wasi::define)?;
        Ok(Self { site, engine, program, max_calls })
    }

    /// Begins a life, whose start timeout runs from here.
    pub(super) fn begin_life(self: &Arc<Self>) -> Begun {
        let Site { name, provisions, .. } = &*self.site;
        let number = self.site.next_number();
        let vitals = self.program.new_vitals(Neighbours::new(name.clone(), number, provisions.clone(), None));
        let keeper = Keeper::new(number, &self.site, self.engine.clone(), vitals);
        Begun { keeper, version: self.clone(), operations: Operations::default() }
    }

    pub(super) fn has(&self, keeper: &Keeper) -> bool {
        Engine::same(&self.engine, &keeper.engine)
    }

    fn new_store(&self, keeper: &Arc<Keeper>) -> Result<wasmtime::Store<State<Real>>> {
        let Site { provisions, outlets, options, .. } = &*self.site;
        let settings = self.site.settings();
        let mut context = self.program.new_context(ONLY, settings, keeper.clone(), keeper.vitals.clone());
        // A stack for each handle that a call opens would cost more than most calls do.
        context.backtraces = false;
        context.http.allowed = Some(options.allow_http.clone());
        let access = Access {
            settings,
            provisions,
            outlets: outlets.as_ref(),
            inherits_stdin: false,
            owns_thread: false,
        };
        let world = Real::new(access, keeper.clone(), ONLY)?;
        let mut store = self.program.new_store(State { context, world })?;
        // A guest that computes lets the executor's timers, sockets and other tasks have a turn.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        Ok(store)
    }
}

/// A life that has begun. Dropping it reaps it, and if it had not ended by then, it was killed.
pub(super) struct Begun {
    pub(super) keeper: Arc<Keeper>,
    pub(super) version: Arc<Version>,
    /// What its store left behind, once that is closed.
    pub(super) operations: Operations,
}

impl Drop for Begun {
    fn drop(&mut self) {
        self.keeper.end(None);
        if self.operations.are_over() {
            return self.keeper.reap();
        }
        let (keeper, operations) = (self.keeper.clone(), std::mem::take(&mut self.operations));
        self.version.site.runtime.spawn(async move {
            keeper.outlast(&operations).await;
            keeper.reap();
        });
    }
}

impl Begun {
    /// After a failure, returns once the life has been reaped or that has stalled.
    pub(super) async fn start<H: Host, E>(
        mut self,
        bind: &Bind<H, E>,
    ) -> Result<Box<Instance<H, E>>, FailedStart> {
        let (keeper, site) = (&self.keeper, &self.version.site);
        keeper.tell();
        let store = caught(|| self.version.new_store(keeper)).flatten().map(Store::new).map_err(|error| {
            let ended = keeper.end(Some(Cause::Trap(Trap { message: format!("{error:#}"), limit: None })));
            FailedStart { ended: ended.clone().into(), operations: Operations::default() }
        })?;
        // A start that is cancelled leaves file operations too.
        let mut store = scopeguard::guard(store, |store| self.operations = store.close());
        // The guest could end its start timeout by saying that it is ready, so the start is also timed as a call.
        let timeout =
            site.settings().start_timeout.and_then(|timeout| site.clock.now().checked_add(timeout.0));
        keeper.begin_call(timeout, None);
        let started = keeper.attend(caught_in(self.version.program.start(&mut store.inner))).await;
        let bound = started.filter(|_| keeper.end_call()).map(|started| {
            started.and_then(|started| Ok((caught(|| bind(&mut store, &started.exports))??, started.hooks)))
        });
        let cause = match bound {
            Some(Ok((exports, hooks))) if !keeper.has_faulted() => {
                keeper.life(Life::become_ready);
                keeper.tell();
                let store = ScopeGuard::into_inner(store);
                return Ok(Box::new(Instance { store, exports, hooks, calls: 0, life: self }));
            }
            Some(Ok(_)) => Some(Cause::Exit { code: 1 }),
            Some(Err(error)) => store.cause_of(&error),
            None => None,
        };
        let keeper = keeper.clone();
        drop(store);
        let operations = self.operations.clone();
        keeper.end(cause);
        drop(self);
        Err(FailedStart { ended: keeper.ended().await.into(), operations })
    }
}

pub(super) struct FailedStart {
    pub(super) ended: Box<Ended>,
    /// These are over, unless its reaping has stalled.
    pub(super) operations: Operations,
}

impl From<FailedStart> for Error {
    fn from(failed: FailedStart) -> Self {
        Self::Start(failed.ended)
    }
}

impl<H> Store<H> {
    fn close(mut self) -> Operations {
        self.inner.data_mut().world.take_operations()
    }

    fn cause_of(&mut self, error: &wasmtime::Error) -> Option<Cause> {
        cause_of(&mut self.inner.data_mut().context, error)
    }
}

pub(super) struct Instance<H, E> {
    store: Store<H>,
    exports: E,
    hooks: Option<Hooks>,
    calls: u64,
    /// Last, so that all the instance holds is closed before its life ends.
    pub(super) life: Begun,
}

/// Why a call has left its instance unfit for another.
pub(super) enum Failure {
    Killed,
    Trapped(Option<Cause>, wasmtime::Error),
}

impl Failure {
    /// How the instance ended by itself, if it did.
    pub(super) fn cause(&self) -> Option<Cause> {
        match self {
            Self::Killed => None,
            Self::Trapped(cause, _) => cause.clone(),
        }
    }

    pub(super) fn into_error(self, ended: Box<Ended>) -> CallError {
        match self {
            Self::Killed => CallError::killed(ended),
            Self::Trapped(_, error) => CallError::Trapped { ended, error },
        }
    }
}

impl<H, E> Instance<H, E> {
    pub(super) async fn call<R>(
        &mut self,
        deadline: Option<Duration>,
        fuel: Option<u64>,
        call: impl AsyncFnOnce(&mut Store<H>, &mut E) -> Result<R>,
    ) -> Result<R, Failure> {
        let keeper = &self.life.keeper;
        self.calls += 1;
        self.store.inner.set_epoch_deadline(1);
        keeper.begin_call(deadline, fuel);
        let result = keeper.attend(call(&mut self.store, &mut self.exports)).await;
        match result.filter(|_| keeper.end_call()) {
            Some(Ok(value)) => Ok(value),
            Some(Err(error)) => Err(Failure::Trapped(self.store.cause_of(&error), error)),
            None => Err(Failure::Killed),
        }
    }

    /// Whether it is to take no more calls.
    pub(super) fn is_spent(&self) -> bool {
        self.calls >= self.life.version.max_calls || self.life.keeper.has_faulted()
    }

    pub(super) fn has_hooks(&self) -> bool {
        self.hooks.is_some()
    }

    /// Runs any hook under the drain's deadline, and returns how the instance then ends unless it was killed.
    pub(super) async fn shut_down(&mut self, reason: Reason) -> Option<Cause> {
        let keeper = &self.life.keeper;
        keeper.life(Life::retire);
        if let Some(hooks) = &self.hooks
            && let Err(error) =
                keeper.attend(caught_in(hooks.shut_down(&mut self.store.inner, reason))).await?
        {
            return self.store.cause_of(&error);
        }
        Some(Cause::Exit { code: 0 })
    }

    /// Closes all that the instance holds.
    pub(super) fn close(self) -> Begun {
        let Self { store, mut life, .. } = self;
        life.operations = store.close();
        life
    }
}
