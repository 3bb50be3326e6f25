//! Small combinators.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

/// Lets other tasks, timers and signal handlers run. A long computation should await this now and then.
pub async fn yield_now() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// The output of `future`, or `None` if `limit` resolves while it is still pending.
pub(crate) async fn before<T>(limit: impl Future, future: impl Future<Output = T>) -> Option<T> {
    let (mut limit, mut future) = (pin!(limit), pin!(future));
    poll_fn(|context| match future.as_mut().poll(context) {
        Poll::Ready(output) => Poll::Ready(Some(output)),
        Poll::Pending => limit.as_mut().poll(context).map(|_| None),
    })
    .await
}

/// The output of `future`. Until then `chore` runs too, whether or not it ends.
pub(crate) async fn alongside<T>(chore: impl Future, future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    match before(chore, &mut future).await {
        Some(output) => output,
        None => future.await,
    }
}

/// The output of `future` if it needs no wait.
pub(crate) async fn at_once<T>(future: impl Future<Output = T>) -> Option<T> {
    before(async {}, future).await
}

/// Resolves once `condition` holds. It keeps no waker, so it is only for the shutdown sequence, which
/// the event loop polls on every turn.
pub(crate) async fn turn_when(mut condition: impl FnMut() -> bool) {
    poll_fn(|_| if condition() { Poll::Ready(()) } else { Poll::Pending }).await;
}
