//! What every version and instance of one plugin shares.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::runtime::Handle;

use super::Budget;
use super::clock::Clock;
use crate::guest::Provisions;
use crate::panics::caught;
use crate::real::outlet::Outlets;
use crate::real::tickets::Tickets;
use crate::record::{Event, Kind};
use crate::scenario::text::invalid;
use crate::scenario::{Guest, HttpHost, InvalidSetting, Restart, Scenario, Span};
use crate::{Error, Loader};

const START_TIMEOUT: Span = Span(Duration::from_secs(60));

pub(super) type Observer = dyn Fn(&Event) + Send + Sync;

/// What a [`Builder`](super::Builder) sets, beside the guest and its host functions.
pub(super) struct Options {
    pub(super) loader: Loader,
    pub(super) instances: NonZeroUsize,
    pub(super) queue: usize,
    pub(super) budget: Budget,
    pub(super) max_calls: Option<NonZeroU64>,
    pub(super) allow_http: Arc<[HttpHost]>,
    pub(super) observer: Option<Box<Observer>>,
    pub(super) inherits_output: bool,
    pub(super) lock_dir: Option<PathBuf>,
    /// Its versions must be HTTP handlers, which are not reused unless they have hooks.
    pub(super) serves_http: bool,
}

pub(super) struct Site {
    /// Its one guest is the plugin.
    pub(super) scenario: Scenario,
    pub(super) name: Arc<str>,
    pub(super) options: Options,
    pub(super) provisions: Arc<Provisions>,
    pub(super) outlets: Option<Outlets>,
    pub(super) tickets: Tickets,
    pub(super) clock: Arc<Clock>,
    pub(super) runtime: Handle,
    instances_begun: AtomicU32,
}

impl Site {
    pub(super) async fn new(mut guest: Guest, options: Options) -> Result<Arc<Self>, Error> {
        check(&guest)?;
        guest.start_timeout.get_or_insert(START_TIMEOUT);
        // The pool replaces instances, whatever a policy says.
        guest.restart = Some(Restart::Never);
        let runtime = Handle::try_current().map_err(Error::host)?;
        off_the_executor(&runtime.clone(), move || {
            Ok(Arc::new(Self {
                name: guest.name().into(),
                provisions: Arc::new(Provisions::gather(&guest)?),
                outlets: options.inherits_output.then(Outlets::open).transpose().map_err(Error::host)?,
                tickets: Tickets::new(options.lock_dir.clone()),
                clock: Clock::start().map_err(Error::host)?,
                scenario: guest.into(),
                options,
                runtime,
                instances_begun: 0.into(),
            }))
        })
        .await
    }

    pub(super) fn settings(&self) -> &Guest {
        &self.scenario.guests[0]
    }

    /// Counting fuel slows a guest, so it is only done when something depends on it.
    pub(super) fn is_metered(&self) -> bool {
        self.options.budget.fuel.is_some() || self.settings().drain_fuel.is_some()
    }

    pub(super) fn next_number(&self) -> u32 {
        self.instances_begun.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }

    /// Tells the observer of something that is no part of an instance's life.
    pub(super) fn report(&self, kind: Kind) {
        self.observe(&Event { kind, guest: Some(self.name.clone()), instance: None, at: self.clock.now() });
    }

    pub(super) fn observe(&self, event: &Event) {
        self.options.observer.iter().for_each(|observer| drop(caught(|| observer(event))));
    }
}

pub(super) async fn off_the_executor<R: Send + 'static>(
    runtime: &Handle,
    work: impl FnOnce() -> Result<R, Error> + Send + 'static,
) -> Result<R, Error> {
    runtime.spawn_blocking(work).await.map_err(Error::host)?
}

fn check(guest: &Guest) -> Result<(), InvalidSetting> {
    guest.validate()?;
    let only_for_runs = [
        ("invoke", !guest.invoke.is_empty()),
        ("send", !guest.send.is_empty()),
        ("after", !guest.after.is_empty()),
        ("watchdog", guest.watchdog.is_some()),
        ("explain-after", guest.explain_after.is_some()),
        ("restart", guest.restart.is_some()),
        ("max-restarts", guest.max_restarts.is_some()),
        ("restart-window", guest.restart_window.is_some()),
    ];
    match only_for_runs.into_iter().find(|(_, is_set)| *is_set) {
        Some((name, _)) => {
            invalid!("`{name}` is for runs, and means nothing to a pool of instances; leave it out")
        }
        None => Ok(()),
    }
}
