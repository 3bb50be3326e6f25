//! An instance on loan to one call.

use std::sync::Arc;
use std::time::Duration;

use super::pool::Pool;
use super::version::Instance;
use super::{CallError, Host, Store};

/// Dropped in the middle of its call, it kills the instance. At any other time, it gives it back.
pub(super) struct Lease<H: Host, E: Send + 'static> {
    pool: Arc<Pool<H, E>>,
    instance: Option<Box<Instance<H, E>>>,
    is_in_call: bool,
}

impl<H: Host, E: Send + 'static> Lease<H, E> {
    pub(super) fn new(pool: Arc<Pool<H, E>>, instance: Box<Instance<H, E>>) -> Self {
        Self { pool, instance: Some(instance), is_in_call: false }
    }

    pub(super) async fn call<R>(
        mut self,
        deadline: Option<Duration>,
        fuel: Option<u64>,
        call: impl AsyncFnOnce(&mut Store<H>, &mut E) -> wasmtime::Result<R>,
    ) -> Result<R, CallError> {
        let instance = self.instance.as_mut().ok_or(CallError::Closed)?;
        self.is_in_call = true;
        let result = instance.call(deadline, fuel, call).await;
        self.is_in_call = false;
        result.map_err(|failure| match self.instance.take() {
            Some(instance) => {
                let keeper = instance.life.keeper.clone();
                self.pool.vacate(*instance, failure.cause());
                failure.into_error(keeper.end(None).clone().into())
            }
            None => CallError::Closed,
        })
    }
}

impl<H: Host, E: Send + 'static> Drop for Lease<H, E> {
    fn drop(&mut self) {
        match self.instance.take() {
            Some(instance) if self.is_in_call => self.pool.vacate(*instance, None),
            Some(instance) => self.pool.give_back(instance),
            None => {}
        }
    }
}
