//! Plugins: guests that your program calls, and can shut down or replace with no call lost.
//!
//! A [`Plugin`] is a pool of instances of a component or core module, on your tokio runtime. Each call has a
//! [`Budget`], and is killed when that runs out even if it is blocked in a host call.
//!
//! ```
//! use winddown::Signal;
//! use winddown::plugin::Builder;
//! use winddown::scenario::Guest;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let wasm = r#"(module (func (export "double") (param i32) (result i32)
//!     (i32.add (local.get 0) (local.get 0))))"#;
//! let plugin = Builder::new(Guest::new("doubler"), || ())
//!     .module(wasm, |store, instance| instance.get_typed_func::<i32, i32>(store, "double"))
//!     .await?;
//! assert_eq!(plugin.call(async |store, double| double.call_async(store, 21).await).await?, 42);
//!
//! let instances = plugin.shutdown(Signal::Terminate).await;
//! assert!(instances.iter().all(|ended| !ended.ending.failed));
//! # Ok(())
//! # }
//! ```
//!
//! `examples/embed` does the same with a WIT world, `bindgen!` and a [`Host`] function.

mod books;
mod builder;
mod clock;
mod error;
mod host;
pub mod http;
mod keeper;
mod lease;
mod pool;
mod site;
mod version;

use std::sync::Arc;
use std::time::Duration;

pub use self::builder::Builder;
pub use self::error::{CallError, Ended};
pub use self::host::{Host, Store};
use self::pool::Pool;
use self::site::Site;
use self::version::{Bind, Version};
use crate::real::LAST_WRITE;
use crate::{Error, Signal};

/// What one call may use. Whichever runs out first kills its instance. The default is 30 seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    /// From when the call is made, so any wait for an instance counts.
    pub time: Option<Duration>,
    /// About one unit for each instruction. It is checked at each host call and after every 10,000 units.
    pub fuel: Option<u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Duration::from_secs(30).into()
    }
}

impl From<Duration> for Budget {
    fn from(time: Duration) -> Self {
        Self { time: Some(time), fuel: None }
    }
}

/// A pool of instances, each with a host state `H` and typed exports `E`. A [`Builder`] loads one.
///
/// Share it by reference or in an [`Arc`]. Dropping it kills its instances and runs no hook. It starts
/// instances on the Tokio runtime that loaded it, which has to outlive it.
pub struct Plugin<H: Host, E: Send + 'static> {
    pool: Arc<Pool<H, E>>,
    /// Held from compiling to switching, so that the last version asked for is the one that stays.
    replacing: tokio::sync::Mutex<()>,
}

impl<H: Host, E: Send + 'static> Plugin<H, E> {
    async fn load(site: Arc<Site>, wasm: Option<Vec<u8>>, bind: Arc<Bind<H, E>>) -> Result<Self, Error> {
        let first = Version::compile(&site, wasm).await?.begin_life().start(&*bind).await?;
        Ok(Self { pool: Pool::new(site, bind, first), replacing: Default::default() })
    }

    /// Runs `call` with an instance to itself, within the builder's budget.
    ///
    /// An error from `call` ends the instance, since a trap leaves a store unusable. Return any other
    /// error inside `R`.
    ///
    /// # Cancellation
    ///
    /// Dropping the future takes the call out of the queue, or kills its instance if it has begun.
    pub async fn call<R>(
        &self,
        call: impl AsyncFnOnce(&mut Store<H>, &mut E) -> wasmtime::Result<R>,
    ) -> Result<R, CallError> {
        self.call_within(self.pool.site.options.budget, call).await
    }

    /// As [`Self::call`], with a budget of its own.
    pub async fn call_within<R>(
        &self,
        budget: impl Into<Budget>,
        call: impl AsyncFnOnce(&mut Store<H>, &mut E) -> wasmtime::Result<R>,
    ) -> Result<R, CallError> {
        let (Budget { time, fuel }, site) = (budget.into(), &self.pool.site);
        if fuel.is_some() && !site.is_metered() {
            return Err(CallError::Unmetered);
        } else if time == Some(Duration::ZERO) {
            return Err(CallError::TimedOut);
        }
        let deadline = time.and_then(|time| site.clock.now().checked_add(time));
        self.pool.lease(deadline).await?.call(deadline, fuel, call).await
    }

    /// Compiles and starts a new version, and only then sends calls to it and drains the old one.
    ///
    /// Returns how each instance of the old version ended. After an error, the old version is still serving.
    pub async fn replace(&self, wasm: impl Into<Vec<u8>>) -> Result<Vec<Ended>, Error> {
        Ok(self.switch(Some(wasm.into())).await?.await)
    }

    /// Returns, once the new version is serving, a wait for the end of the old one.
    async fn switch(
        &self,
        wasm: Option<Vec<u8>>,
    ) -> Result<impl Future<Output = Vec<Ended>> + use<H, E>, Error> {
        let _in_turn = self.replacing.lock().await;
        let version = Version::compile(&self.pool.site, wasm).await?;
        let life = self.pool.begin_replacement(&version).ok_or(Error::ShuttingDown)?;
        let first = life.start(&*self.pool.bind).await?;
        let old = self.pool.switch_to(first).ok_or(Error::ShuttingDown)?;
        Ok(async move {
            let mut endings = Vec::new();
            for keeper in old {
                endings.push(keeper.ended().await);
            }
            endings
        })
    }

    /// Refuses new calls, lets those in flight or in the queue finish, and runs each `hooks.shutdown`.
    ///
    /// All of that has one deadline, the guest's `grace`, at which instances are killed. [`Signal::Kill`]
    /// kills them at once, even during an earlier shutdown. Returns how each instance ended.
    pub async fn shutdown(&self, signal: Signal) -> Vec<Ended> {
        match signal {
            Signal::Kill => self.pool.kill(),
            _ => self.pool.stop(signal, true),
        }
        let mut endings = Vec::new();
        while let Some(keeper) = self.pool.stopped(endings.len()) {
            endings.push(keeper.ended().await);
        }
        self.pool.turn_away_waiters();
        for keeper in self.pool.unreaped() {
            keeper.ended().await;
        }
        if let Some(outlets) = &self.pool.site.outlets {
            let _ = tokio::time::timeout(LAST_WRITE, outlets.drained()).await;
        }
        endings
    }
}

impl<H: Host, E: Send + 'static> Drop for Plugin<H, E> {
    fn drop(&mut self) {
        self.pool.kill();
    }
}
