//! Cleanup hooks.

use std::cell::Cell;
use std::pin::Pin;
use std::time::Duration;

use crate::errors::{Failure, Result};
use crate::future::{before, turn_when};
use crate::inbox::Triggers;
use crate::origin::Origin;
use crate::registry::{Registration, Registry};
use crate::time::expiry;
use crate::{Cause, Signal, fail, log, scheduler};

thread_local! {
    static HOOKS: Registry<Hook> = const { Registry::new() };
    static CUTTING_SHORT: Cell<bool> = const { Cell::new(false) };
}

type Running = Pin<Box<dyn Future<Output = Result>>>;

struct Hook {
    settings: Cleanup,
    start: Box<dyn FnOnce(Cause) -> Running>,
}

/// Runs `hook` once when the guest shuts down: on TERM, INT, QUIT or HUP, after a fault or
/// [`stop`](crate::stop), or when it has simply finished.
///
/// Hooks run one at a time, last registered first, after any drain. By then every referenced task has
/// ended or been cancelled. A hook is over when it and the referenced tasks that it spawned are. One that
/// fails makes the exit code 1, and the rest still run. Further signals do not interrupt them.
///
/// No hook runs after a panic, a kill or [`process::exit`](crate::process::exit).
#[track_caller]
pub fn on_cleanup(name: &str, hook: impl AsyncFnOnce(Cause) -> Result + 'static) -> Registration {
    Cleanup::new(name).register(hook)
}

/// A [cleanup hook](on_cleanup) with settings.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn send_metrics() -> winddown_sdk::Result { Ok(()) }
/// winddown_sdk::Cleanup::new("send metrics")
///     .timeout(Duration::from_secs(2))
///     .register(async |_cause| send_metrics().await);
/// ```
#[derive(Debug)]
#[must_use = "a hook does nothing until it is registered"]
pub struct Cleanup {
    origin: Origin,
    triggers: Triggers,
    timeout: Option<Duration>,
}

impl Cleanup {
    /// A hook that reports call `name`, and trace to the line of this call.
    #[track_caller]
    pub fn new(name: &str) -> Self {
        Self { origin: Origin::named("cleanup hook", name), triggers: Triggers::Usual, timeout: None }
    }

    /// Runs on these signals and no others. It still runs in a shutdown that no signal began.
    pub fn signals(self, signals: &[Signal]) -> Self {
        Self { triggers: Triggers::Only(signals.into()), ..self }
    }

    /// Drops the hook if it takes longer than `limit`, counts it as failed, and goes on to the next.
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Registers `hook`, and starts listening for its signals.
    pub fn register(self, hook: impl AsyncFnOnce(Cause) -> Result + 'static) -> Registration {
        self.triggers.listen();
        let start = Box::new(|cause| Box::pin(async move { hook(cause).await }) as Running);
        Registration::new(&HOOKS, Hook { settings: self, start })
    }
}

impl Hook {
    async fn run(self, cause: Cause) {
        let Cleanup { origin, timeout, .. } = self.settings;
        let _activity = origin.announce();
        let with_its_tasks = async {
            (self.start)(cause).await?;
            turn_when(|| !scheduler::any_referenced()).await;
            Ok(())
        };
        let result = before(expiry(timeout), with_its_tasks).await;
        if let Err(error) = result.unwrap_or_else(|| Err("it ran out of time".into())) {
            fail(Failure::new(origin, error));
        }
    }
}

pub(crate) fn is_started_by(signal: Signal) -> bool {
    HOOKS.with(|hooks| hooks.any(|hook| hook.settings.triggers.starts_shutdown(signal)))
}

/// Runs the hooks, including any that they register.
pub(crate) async fn run(cause: Cause) {
    loop {
        // A task that went on could use or remake what a hook has cleared away.
        cut_short(scheduler::cancel_referenced);
        let Some(hook) = HOOKS.with(Registry::pop_newest) else { break };
        if hook.settings.triggers.takes_part_in(cause) {
            hook.run(cause).await;
        }
    }
    cut_short(scheduler::cancel_all);
}

fn cut_short(cancel: fn()) {
    CUTTING_SHORT.set(true);
    cancel();
    CUTTING_SHORT.set(false);
}

/// Whether the destructors that are running belong to tasks that the shutdown is cancelling.
pub(crate) fn is_cutting_short() -> bool {
    CUTTING_SHORT.get()
}

pub(crate) fn log_skipped() {
    while let Some(hook) = HOOKS.with(Registry::pop_newest) {
        log(format_args!("exiting without running {}", hook.settings.origin));
        // An exit runs no destructors, so nor do those of what the hook captured.
        std::mem::forget(hook);
    }
}
