//! Locks between guests, which cannot outlive their holders.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::io::poll::poll;
use wstd::runtime::AsyncPollable;

use crate::bindings::locks::Claim;
use crate::future::{before, yield_now};
use crate::time::{self, nanoseconds};
use crate::{Signal, Signals};

/// How many times [`LockGuard::renewing`] renews within one lease, so that one late turn does not lose it.
const RENEWALS_PER_LEASE: u32 = 3;

/// A named lock, and the terms on which to take it. Guests get it in the order in which they ask.
///
/// It is not reentrant: a guest that asks for a lock that it holds queues behind itself.
///
/// ```no_run
/// use std::time::Duration;
/// use winddown_sdk::{Lock, Signal, Signals};
///
/// let stop = Signals::new(Signal::STOP);
/// let guard = Lock::new("ledger").timeout(Duration::from_secs(30)).wait_or_signal(&stop)?;
/// println!("writing with token {}", guard.token());
/// # Ok::<(), winddown_sdk::LockError>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "this does not take the lock"]
pub struct Lock<'a> {
    name: &'a str,
    lease: Option<Duration>,
    timeout: Option<Duration>,
}

impl<'a> Lock<'a> {
    /// The lock with this name. One of more than 256 bytes traps when it is asked for.
    pub fn new(name: &'a str) -> Self {
        Self { name, lease: None, timeout: None }
    }

    /// Passes the lock on if its holder goes this long without [renewing](LockGuard::renew) it.
    ///
    /// A guest that sleeps through its whole lease before it sees the grant joins the queue again.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: Some(lease), ..self }
    }

    /// Gives up a wait after this long, with [`LockError::TimedOut`].
    pub fn timeout(self, limit: Duration) -> Self {
        Self { timeout: Some(limit), ..self }
    }

    /// Takes the lock if nobody holds it or is waiting for it.
    pub fn try_acquire(self) -> Option<LockGuard> {
        self.guard(self.claim())
    }

    /// Blocks until the guest has the lock. One that listens for signals uses [`Self::wait_or_signal`].
    pub fn wait(self) -> Result<LockGuard, LockError> {
        self.wait_or_signal(&Signals::new(&[]))
    }

    /// Blocks until the guest has the lock, or until there is a signal, which it takes.
    pub fn wait_or_signal(self, signals: &Signals) -> Result<LockGuard, LockError> {
        let timer = self.timeout.map(|limit| subscribe_duration(nanoseconds(limit)));
        loop {
            let claim = self.claim();
            poll(&Vec::from_iter([&claim.subscribe(), &signals.subscribe()].into_iter().chain(&timer)));
            if let Some(signal) = signals.check() {
                return Err(LockError::Interrupted(signal));
            } else if let Some(guard) = self.guard(claim) {
                return Ok(guard);
            } else if timer.as_ref().is_some_and(|timer| timer.ready()) {
                return Err(LockError::TimedOut);
            }
        }
    }

    /// Waits for the lock in an async guest. Dropping the future leaves the queue.
    ///
    /// A shutdown does not cut it short, so hooks can use it; see [`until_stopping`](crate::until_stopping).
    pub async fn acquire(self) -> Result<LockGuard, LockError> {
        let granted = async {
            loop {
                let claim = self.claim();
                AsyncPollable::new(claim.subscribe()).wait_for().await;
                match self.guard(claim) {
                    Some(guard) => return guard,
                    None => yield_now().await,
                }
            }
        };
        before(time::expiry(self.timeout), granted).await.ok_or(LockError::TimedOut)
    }

    fn claim(self) -> Claim {
        Claim::new(self.name, self.lease.map(nanoseconds))
    }

    fn guard(self, claim: Claim) -> Option<LockGuard> {
        claim.token().map(|token| LockGuard { claim, token, lease: self.lease })
    }
}

/// A lock that was granted. It is released when this is dropped, and when the guest ends in any way.
#[derive(Debug)]
#[must_use = "dropping this releases the lock"]
pub struct LockGuard {
    claim: Claim,
    token: u64,
    lease: Option<Duration>,
}

impl LockGuard {
    /// The fencing token, which is greater than that of every earlier holder.
    ///
    /// A lease can run out just after any check. So send this with each write, and have the store refuse
    /// a token that is less than one it has seen.
    pub fn token(&self) -> u64 {
        self.token
    }

    /// False once the lease has run out.
    pub fn is_held(&self) -> bool {
        self.claim.token().is_some()
    }

    /// Starts the lease again, unless it has run out.
    pub fn renew(&self) -> Result<(), LockError> {
        self.claim.renew().then_some(()).ok_or(LockError::Expired)
    }

    /// Awaits `future` while renewing the lease. If the lease runs out all the same, as when a task blocks
    /// the event loop, the future is dropped at its next wait.
    pub async fn renewing<T>(&self, future: impl Future<Output = T>) -> Result<T, LockError> {
        self.renew()?;
        let lapse = async {
            while self.renew().is_ok() {
                time::expiry(self.lease.map(|lease| lease / RENEWALS_PER_LEASE)).await;
            }
        };
        before(lapse, future).await.filter(|_| self.is_held()).ok_or(LockError::Expired)
    }
}

/// Why a guest does not have a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LockError {
    /// The wait outlasted its [timeout](Lock::timeout).
    TimedOut,
    /// This signal came during the wait.
    Interrupted(Signal),
    /// The lease ran out, and the lock may have passed on.
    Expired,
}

impl Display for LockError {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut => f.write_str("the wait for a lock timed out"),
            Self::Interrupted(signal) => write!(f, "{signal} interrupted the wait for a lock"),
            Self::Expired => f.write_str("the lease on a lock ran out"),
        }
    }
}

impl std::error::Error for LockError {}
