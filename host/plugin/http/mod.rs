//! Serves a `wasi:http` component over HTTP/1.1, as `winddown serve` does.

mod connection;
mod exchange;
mod socket;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{SetOnce, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use wasmtime_wasi_http::p2::bindings::Proxy;

use super::builder::of_component;
use super::{Builder, Ended, Host, Plugin};
use crate::real::LAST_WRITE;
use crate::record::{Cause, Deadline};
use crate::{Error, Outcome, Signal};

/// The wait after a failure to accept, which is most likely a lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(20);
/// No kernel queues more connections than this by default.
const MAX_BACKLOG: usize = 4096;

/// The settings of a [`Server`]. Its [`Builder`] has the limits on a request's time and on concurrency.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A path that the server answers itself: 200 until a stop, and 503 from then on. By default, none.
    pub ready_path: Option<String>,
    /// How long it keeps serving after a stop, for a load balancer to catch up. By default, not at all.
    pub stop_delay: Duration,
    /// The bytes of a request's line and headers. By default, 64 KiB.
    pub max_header_size: usize,
    /// Connections past this many wait to be accepted. By default, 4096.
    pub max_connections: usize,
    /// How long a client may take to send a request's head, or to read on. By default, 75 s.
    pub idle_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            ready_path: None,
            stop_delay: Duration::ZERO,
            max_header_size: 64 << 10,
            max_connections: 4096,
            // Load balancers keep idle connections for a minute, and should be the ones to close them.
            idle_timeout: Duration::from_secs(75),
        }
    }
}

/// How a server ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stopped {
    /// That of the first instance that failed after the stop, or a deadline if a connection was cut.
    pub outcome: Outcome,
    /// How each instance ended.
    pub instances: Vec<Ended>,
    /// How many connections were still being answered at the deadline.
    pub connections_cut: usize,
}

/// A plugin that answers HTTP requests.
///
/// A component that exports `hooks` keeps its instances. Any other gets a fresh one for each request,
/// unless [`Builder::max_calls`] is set.
pub struct Server<H: Host>(Arc<Shared<H>>);

struct Shared<H: Host> {
    plugin: Plugin<H, Proxy>,
    settings: Settings,
    is_stopping: AtomicBool,
    drain_began: SetOnce<()>,
    /// Connections that may still owe a response. The rest are only discarding an upload.
    conversing: AtomicUsize,
}

impl<H: Host> Shared<H> {
    fn grace(&self) -> Duration {
        self.plugin.pool.site.settings().drain_time()
    }
}

impl<H: Host> Server<H> {
    /// Compiles the file at the guest's `path`, and starts its first instance.
    pub async fn load(mut builder: Builder<H>, settings: Settings) -> Result<Self, Error> {
        builder.options.serves_http = true;
        let plugin = builder.load(None, of_component(|store, instance| Proxy::new(store, instance))).await?;
        Ok(Self(Arc::new(Shared {
            plugin,
            settings,
            is_stopping: false.into(),
            drain_began: SetOnce::new(),
            conversing: 0.into(),
        })))
    }

    /// Replaces the guest from its file, as [`Plugin::replace`] does, and returns once the new one is serving.
    /// The old one drains in the background.
    pub async fn reload(&self) -> Result<(), Error> {
        self.0.plugin.switch(None).await.map(drop)
    }

    /// Serves until `stop` gives a signal, and then drains. TERM stands for the guest's `stop_signal`.
    ///
    /// Every request that has begun to arrive is answered, unless the guest's `grace` runs out first.
    pub async fn run(&self, listener: TcpListener, stop: impl Future<Output = Signal>) -> Stopped {
        let Shared { plugin, settings, is_stopping, drain_began, conversing } = &*self.0;
        let mut stop = pin!(async {
            let signal = stop.await;
            is_stopping.store(true, Ordering::Relaxed);
            sleep(settings.stop_delay).await;
            if signal == Signal::Terminate { plugin.pool.site.settings().rules().stop_signal } else { signal }
        });
        // Each connection holds a receiver for as long as it may bring another request.
        let draining = watch::Sender::new(false);
        let serve = |stream| connection::serve(stream, self.0.clone(), draining.subscribe());
        let mut connections = JoinSet::new();
        let signal = loop {
            tokio::select! {
                biased;
                signal = &mut stop => break signal,
                Some(_) = connections.join_next() => {}
                accepted = listener.accept(), if connections.len() < settings.max_connections => match accepted {
                    Ok((stream, _)) => drop(connections.spawn(serve(stream))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_PAUSE).await;
                    }
                },
            }
        };

        let began = Instant::now();
        plugin.pool.stop(signal, false);
        let _ = drain_began.set(());
        close(listener).into_iter().for_each(|stream| drop(connections.spawn(serve(stream))));
        draining.send_replace(true);
        draining.closed().await;
        let instances = plugin.shutdown(signal).await;
        let patience = self.0.grace().saturating_sub(began.elapsed()).max(LAST_WRITE);
        let _ = timeout(patience, async { while connections.join_next().await.is_some() {} }).await;

        let connections_cut = conversing.load(Ordering::Relaxed);
        let failure = instances.iter().map(|ended| &ended.ending.cause).find(|cause| cause.status() != 0);
        let cause = failure.cloned().unwrap_or(match connections_cut {
            0 => Cause::Exit { code: 0 },
            _ => Cause::Deadline { deadline: Deadline::Grace },
        });
        Stopped {
            outcome: Outcome { status: cause.status(), cause, unsent: Vec::new() },
            instances,
            connections_cut,
        }
    }
}

/// Closes a listener, and returns the connections that the kernel had accepted for it and would now reset.
fn close(listener: TcpListener) -> Vec<TcpStream> {
    let Ok(listener) = listener.into_std() else { return Vec::new() };
    let backlog: Vec<_> = listener.incoming().map_while(Result::ok).take(MAX_BACKLOG).collect();
    drop(listener);
    let adopt =
        |stream: std::net::TcpStream| stream.set_nonblocking(true).and_then(|()| TcpStream::from_std(stream));
    backlog.into_iter().filter_map(|stream| adopt(stream).ok()).collect()
}
