//! `winddown serve`.

use std::net::SocketAddr;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};

use anyhow::{Context, Result, ensure};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Notify, SetOnce};
use winddown::Signal;
use winddown::plugin::http::{Server, Settings, Stopped};
use winddown::plugin::{Budget, Builder};
use winddown::record::{Cause, Event, Kind, World};
use winddown::report::Terminal;
use winddown::scenario::{Grace, Guest, HttpHost, Size, Span, count, socket_address};

use crate::audience::Audience;
use crate::flags::{GuestFlags, LockFlags};
use crate::loading::CacheFlags;
use crate::recorder::Recorder;
use crate::{console, signals};

const BACKLOG: u32 = 4096;
/// Flags that `run` shares with this command, and that a pool of instances refuses.
const ONLY_FOR_RUNS: [&str; 6] =
    ["invoke", "explain_after", "restart", "max_restarts", "restart_window", "watchdog"];

#[derive(clap::Args)]
#[command(
    mut_args = |flag| if ONLY_FOR_RUNS.contains(&flag.get_id().as_str()) { flag.hide(true) } else { flag },
    after_help = "Examples:
  winddown serve api.wasm
  winddown serve api.wasm --addr 0.0.0.0:8080 --ready-path /ready --stop-delay 5s --grace 20s"
)]
pub struct Serve {
    /// A component that exports wasi:http/incoming-handler. HUP replaces it from this file
    #[arg(value_name = "GUEST")]
    file: PathBuf,

    /// Where to listen: IP:PORT, or a port on 127.0.0.1. Port 0 picks a free one
    #[arg(long, value_parser = socket_address, default_value = "127.0.0.1:8080")]
    addr: SocketAddr,
    /// Answer this path with 200, and with 503 once a stop has begun
    #[arg(long, value_name = "PATH")]
    ready_path: Option<String>,
    /// Write every event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Keep serving for this long after a stop, so that a load balancer can catch up [default: 0s]
    #[arg(long, value_name = "DURATION", help_heading = "Stopping")]
    stop_delay: Option<Span>,
    /// Grant plain HTTP requests to this port of a host, which by default is 80
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Grants")]
    allow_http: Vec<HttpHost>,

    /// Kill a handler that is not done this long after its request's head arrived, or `none`
    #[arg(long, value_name = "DURATION", default_value = "30s", help_heading = "Limits")]
    request_timeout: Grace,
    /// Close a connection that is this slow to send a head or to read [default: 75s]
    #[arg(long, value_name = "DURATION", help_heading = "Limits")]
    idle_timeout: Option<Span>,
    /// The size of a request's line and headers [default: 64KiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    max_header_size: Option<Size>,
    /// Requests handled at once, each by an instance of its own
    #[arg(long, value_name = "N", default_value = "128", help_heading = "Limits")]
    max_concurrency: NonZeroUsize,
    /// Requests that may wait for an instance. More are answered with 503
    #[arg(long, value_name = "N", value_parser = count::<usize>, default_value = "1024", help_heading = "Limits")]
    max_queue: usize,
    /// Connections open at once [default: 4096]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_connections: Option<NonZeroUsize>,
    /// Requests that one instance handles [default: 1, or no limit for a guest that exports hooks]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_instance_reuse_count: Option<NonZeroU64>,

    #[command(flatten)]
    guest: GuestFlags,

    #[command(flatten)]
    locks: LockFlags,

    #[command(flatten)]
    cache: CacheFlags,
}

/// What this process has been signalled to do.
#[derive(Default)]
struct Orders {
    /// Until there is an instance, there is nothing to drain.
    has_begun: AtomicBool,
    interrupted: AtomicBool,
    stop: SetOnce<Signal>,
    reload: Notify,
}

impl Orders {
    fn take(&self, signal: Signal) {
        if signal == Signal::Hangup {
            self.reload.notify_one();
        } else if signal.is_stop() && !self.has_begun.load(Ordering::SeqCst) {
            signals::die_of(signal);
        } else if signal == Signal::Interrupt && self.interrupted.swap(true, Ordering::SeqCst) {
            signals::exit(Signal::Kill.status());
        } else if signal.is_stop() {
            let _ = self.stop.set(signal);
        }
    }
}

impl Serve {
    pub fn execute(self) -> Result<u8> {
        let orders = Arc::new(Orders::default());
        let taker = orders.clone();
        // HUP is an order here and ends nothing, so even under `nohup` it is heard.
        signals::on_signal(true, move |signal| taker.take(signal)).context("cannot listen for signals")?;
        let runtime = tokio::runtime::Runtime::new().context("cannot start the server's threads")?;
        let status = runtime.block_on(self.serve(orders));
        // A file operation or a compilation may still be under way, and must not hold up the exit.
        runtime.shutdown_background();
        status
    }

    async fn serve(self, orders: Arc<Orders>) -> Result<u8> {
        let mut guest = Guest::new(&self.file);
        self.guest.apply(&mut guest);
        let (name, grace, settings) = (guest.name(), guest.drain_time(), self.settings()?);
        let listener = listen(self.addr)
            .with_context(|| format!("cannot listen on {}; choose another --addr", self.addr))?;
        let audience = |record| Audience::new(Some(record), &self.file, &guest.clone().into(), World::Real);
        let recorder = self.record.as_deref().map(|record| Recorder::start(audience(record)?)).transpose()?;

        let url = format!("http://{}/\n", listener.local_addr()?);
        let (announce, begun, record) = (Once::new(), orders.clone(), recorder.as_ref().map(Recorder::inlet));
        let builder = self.builder(guest).observe(move |event| {
            // The first event comes once the guest is compiled, and before it can print anything.
            announce.call_once(|| {
                begun.has_begun.store(true, Ordering::SeqCst);
                console::print_now(&url);
            });
            tell(event);
            // Every handler that prints would go on to die the same way.
            if matches!(&event.kind, Kind::Ended(ending) if ending.cause == Cause::Signal { signal: Signal::Pipe }) {
                let _ = begun.stop.set(Signal::Pipe);
            }
            record.iter().for_each(|record| record.add(event));
        });
        let out_of_grace = async {
            orders.stop.wait().await;
            tokio::time::sleep(grace).await;
        };
        let server = tokio::select! {
            server = Server::load(builder, settings) => server?,
            () = out_of_grace => {
                say(&format!("{name} was stopped while it was starting, and had not started by its deadline"));
                return Ok(Signal::Kill.status());
            }
        };

        let stop = async {
            let signal = *orders.stop.wait().await;
            say(&format!("{name} is stopping on {signal}"));
            if signal == Signal::Pipe { Signal::Terminate } else { signal }
        };
        let stopped = tokio::select! {
            stopped = server.run(listener, stop) => stopped,
            never = reload_on_request(&server, &orders, &name) => match never {},
        };
        say(&summary(&name, &stopped));
        recorder.map_or(Ok(()), Recorder::finish)?;
        let broken_pipe = orders.stop.get().filter(|signal| **signal == Signal::Pipe);
        Ok(broken_pipe.map_or(stopped.outcome.status, |signal| signal.status()))
    }

    fn settings(&self) -> Result<Settings> {
        let is_path = |path: &String| path.starts_with('/') && !path.contains('?');
        ensure!(self.ready_path.iter().all(is_path), "--ready-path must be a path such as /ready");
        let usual = Settings::default();
        Ok(Settings {
            ready_path: self.ready_path.clone(),
            stop_delay: self.stop_delay.map_or(usual.stop_delay, |span| span.0),
            max_header_size: self
                .max_header_size
                .map_or(Ok(usual.max_header_size), |size| size.0.try_into())?,
            max_connections: self.max_connections.map_or(usual.max_connections, usize::from),
            idle_timeout: self.idle_timeout.map_or(usual.idle_timeout, |span| span.0),
        })
    }

    fn builder(&self, guest: Guest) -> Builder<()> {
        let builder = Builder::new(guest, || ())
            .loader(self.cache.loader())
            .instances(self.max_concurrency)
            .queue(self.max_queue)
            .budget(Budget { time: self.request_timeout.0, fuel: None })
            .allow_http(self.allow_http.iter().cloned())
            .inherit_output();
        let builder = self.max_instance_reuse_count.into_iter().fold(builder, Builder::max_calls);
        self.locks.folder().into_iter().fold(builder, Builder::lock_dir)
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a successor can bind at once. On Windows this would let it share the port instead.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn reload_on_request(server: &Server<()>, orders: &Orders, name: &str) -> std::convert::Infallible {
    loop {
        orders.reload.notified().await;
        match server.reload().await {
            Ok(()) => say(&format!("{name} was replaced")),
            Err(error) => say(&format!("{name} was not replaced: {}", console::explain(&error.into()))),
        }
    }
}

fn say(news: &str) {
    console::print(format!("winddown: {news}\n"));
}

/// There may be many instances, so only their troubles are told one by one.
fn tell(event: &Event) {
    let is_routine = match &event.kind {
        Kind::Signal { .. } | Kind::Draining { .. } | Kind::Replaced => true,
        Kind::Ended(ending) => !ending.failed && ending.lost_count == 0,
        _ => false,
    };
    if !is_routine {
        Terminal::Live.render(event).into_iter().for_each(console::print);
    }
}

fn summary(name: &str, Stopped { outcome, connections_cut, .. }: &Stopped) -> String {
    match (outcome.status, connections_cut) {
        (0, _) => format!("{name} drained"),
        (status, 0) => format!("{name} failed to drain, with status {status}"),
        (status, cut) => format!("{name} failed to drain, with status {status}; connections cut: {cut}"),
    }
}
