//! One connection, from its first request through the drain.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use wasmtime_wasi_http::io::TokioIo;

use super::socket::{Activity, Socket, Stage};
use super::{Shared, exchange};
use crate::plugin::Host;

/// How long a quiet connection stays open in a drain, in case a request is already on its way.
const LINGER: Duration = Duration::from_millis(250);

/// The longest that an upload which has been answered is still read.
const MAX_DISCARDING: Duration = Duration::from_secs(5);
const MAX_DISCARDING_IN_A_DRAIN: Duration = Duration::from_secs(1);

pub(super) async fn serve<H: Host>(
    stream: TcpStream,
    server: Arc<Shared<H>>,
    draining: watch::Receiver<bool>,
) {
    let mut socket = Socket::new(stream);
    {
        server.conversing.fetch_add(1, Ordering::Relaxed);
        scopeguard::defer!(_ = server.conversing.fetch_sub(1, Ordering::Relaxed));
        converse(&mut socket, &server, draining).await;
    }
    let drain_moves_on = async {
        server.drain_began.wait().await;
        sleep(MAX_DISCARDING_IN_A_DRAIN).await;
    };
    tokio::select! {
        biased;
        _ = timeout(MAX_DISCARDING, socket.discard_upload(LINGER)) => {}
        () = drain_moves_on => {}
    }
}

async fn converse<H: Host>(
    socket: &mut Socket,
    server: &Arc<Shared<H>>,
    mut draining: watch::Receiver<bool>,
) {
    let activity = socket.activity.clone();
    let service = service_fn(|request| {
        let answer = exchange::answer(server.clone(), activity.clone(), request);
        async { Ok::<_, Infallible>(answer.await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .half_close(true)
            .max_header_size(server.settings.max_header_size)
            .serve_connection(TokioIo::new(socket), service)
    );

    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = stalled(&activity, server) => return,
        _ = draining.wait_for(|draining| *draining) => {}
    }

    // From here each response closes its connection. A head that has begun to arrive gets half of
    // the grace, which leaves the rest for its handler and the hooks.
    let patience = server.grace() / 2;
    let mut linger = pin!(sleep(LINGER.min(patience)));
    let is_over = poll_fn(|context| match connection.as_mut().poll(context) {
        Poll::Ready(_) => Poll::Ready(true),
        Poll::Pending if activity.get().0 == Stage::Arriving => Poll::Pending,
        Poll::Pending => linger.as_mut().poll(context).map(|()| false),
    });
    let is_over = timeout(patience, is_over).await.unwrap_or_else(|_| activity.get().0 == Stage::Arriving);
    drop(draining);
    if !is_over {
        connection.as_mut().graceful_shutdown();
        tokio::select! {
            _ = connection => {}
            () = stalled(&activity, server) => {}
        }
    }
}

/// Returns once the client has kept the connection waiting for too long.
async fn stalled<H: Host>(activity: &Activity, server: &Shared<H>) {
    let idle = server.settings.idle_timeout;
    let answering =
        server.plugin.pool.site.options.budget.time.map_or(Duration::MAX, |time| time.saturating_add(idle));
    loop {
        let (stage, since) = activity.get();
        match (if stage == Stage::Answering { answering } else { idle }).checked_sub(since.elapsed()) {
            Some(left) => sleep(left.min(idle)).await,
            None => return,
        }
    }
}
