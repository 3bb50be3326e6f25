//! A panic in an embedder's code as an error, for threads and tasks that have no caller to unwind into.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;

use wasmtime::{Result, format_err};

/// The panic hook has already told of it. What `work` borrowed must be thrown away after an error.
pub(crate) fn caught<R>(work: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| format_err!("the host's own code panicked"))
}

pub(crate) async fn caught_in<R>(work: impl Future<Output = Result<R>>) -> Result<R> {
    let mut work = pin!(work);
    poll_fn(|context| caught(|| work.as_mut().poll(context))?).await
}
