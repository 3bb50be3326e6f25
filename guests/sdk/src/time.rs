//! Timers for async guests.
//!
//! They all share one host timer, so thousands cost little. Each of wstd's own timers is a pollable that
//! every turn of the event loop has to check.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use wasip2::clocks::monotonic_clock::{Instant, now, subscribe_instant};
use wstd::runtime::{AsyncPollable, WaitFor};

use crate::future::before;
use crate::origin::Origin;
use crate::registry::{Key, fresh_key};
use crate::{Result, Task, scheduler, until_stopping};

thread_local! {
    static SLEEPERS: RefCell<BTreeMap<(Instant, Key), Waker>> = const { RefCell::new(BTreeMap::new()) };
    static ALARM: RefCell<Option<(Instant, WaitFor)>> = const { RefCell::new(None) };
}

/// Waits until `duration` has passed since this call. A shutdown does not cut it short; see
/// [`until_stopping`].
pub fn sleep(duration: Duration) -> impl Future<Output = ()> {
    let sleeper = Sleeper((now().saturating_add(nanoseconds(duration)), fresh_key()));
    let mut registered = false;
    poll_fn(move |context| sleeper.poll(context, std::mem::replace(&mut registered, true)))
}

/// The output of `future`, or `None` if it takes longer than `limit`, in which case it is dropped.
pub async fn timeout<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    before(sleep(limit), future).await
}

/// Runs `action` once after `delay`, like Node's `setTimeout`.
///
/// The timer is a task, so it keeps the guest alive and holds up a drain unless it is unreferenced.
#[track_caller]
pub fn after<T: 'static>(
    name: &str,
    delay: Duration,
    action: impl AsyncFnOnce() -> Result<T> + 'static,
) -> Task<T> {
    let due = sleep(delay);
    Task::start(Origin::named("timer", name), async {
        due.await;
        action().await
    })
}

/// Runs `action` again and again, after a pause of `period` each time, like Node's `setInterval`.
///
/// The timer is a task, so it keeps the guest alive unless it is unreferenced. It ends at the first error,
/// or when a shutdown begins. A drain waits for a run that is under way.
#[track_caller]
pub fn every(name: &str, period: Duration, mut action: impl AsyncFnMut() -> Result + 'static) -> Task {
    Task::start(Origin::named("timer", name), async move {
        while until_stopping(sleep(period)).await.is_some() {
            action().await?;
        }
        Ok(())
    })
}

/// Waits out `limit`, or for ever if there is none.
pub(crate) async fn expiry(limit: Option<Duration>) {
    match limit {
        Some(limit) => sleep(limit).await,
        None => pending().await,
    }
}

/// A place among the sleepers, which is given up on drop.
struct Sleeper((Instant, Key));

impl Sleeper {
    /// The first poll always waits, so that a loop of short sleeps cannot starve other tasks.
    fn poll(&self, context: &Context<'_>, registered: bool) -> Poll<()> {
        if !registered {
            scheduler::nudge();
        }
        SLEEPERS.with_borrow_mut(|sleepers| {
            if registered && !sleepers.contains_key(&self.0) {
                return Poll::Ready(());
            }
            sleepers.insert(self.0, context.waker().clone());
            Poll::Pending
        })
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        SLEEPERS.with_borrow_mut(|sleepers| sleepers.remove(&self.0));
    }
}

fn earliest() -> Option<(Instant, Key)> {
    SLEEPERS.with_borrow(|sleepers| sleepers.keys().next().copied())
}

/// Wakes the sleepers whose time has come, earliest first.
pub(crate) fn wake_due() {
    let mut clock = None;
    while let Some(place) = earliest().filter(|(due, _)| due <= clock.get_or_insert_with(now))
        && let Some(waker) = SLEEPERS.with_borrow_mut(|sleepers| sleepers.remove(&place))
    {
        waker.wake();
    }
}

/// Has the event loop take another turn when the earliest sleeper is due.
pub(crate) fn watch(context: &mut Context<'_>) {
    let Some((due, _)) = earliest() else { return ALARM.set(None) };
    // An alarm that is too early costs one idle turn, which is less than moving it for every timeout.
    let (rings, mut alarm) = ALARM
        .take()
        .filter(|(rings, _)| *rings <= due)
        .unwrap_or_else(|| (due, AsyncPollable::new(subscribe_instant(due)).wait_for()));
    match Pin::new(&mut alarm).poll(context) {
        Poll::Ready(()) => context.waker().wake_by_ref(),
        Poll::Pending => ALARM.set(Some((rings, alarm))),
    }
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
