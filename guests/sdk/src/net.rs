//! A TCP server that takes part in a drain.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

use wstd::io::AsyncRead;
use wstd::iter::AsyncIterator;
use wstd::net::TcpListener;
pub use wstd::net::TcpStream;

use crate::future::{at_once, before};
use crate::origin::Origin;
use crate::time::{sleep, timeout};
use crate::{Task, log, stopping, until_stopping};

pub(crate) const DEFAULT_MAX_CONNECTIONS: usize = 1024;
/// Twice what a listener holds by default. It ends the last round of accepts even under a flood.
const MAX_WAITING_CALLERS: usize = 256;
/// Any real wait lets the host notice what has reached its sockets while the guest was busy.
const REFRESH: Duration = Duration::from_millis(1);
/// How long an idle connection stays open in a drain, for a message that was already on its way.
const LAST_CALL: Duration = Duration::from_millis(20);
/// The pause after the host has failed to accept, as when it is out of descriptors.
const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);

/// A listening TCP socket.
///
/// ```no_run
/// use winddown_sdk::net::{Server, read_next};
/// use winddown_sdk::wstd::io::AsyncWrite;
///
/// winddown_sdk::run(async {
///     winddown_sdk::drain();
///     let echo = Server::bind("127.0.0.1:7000").await?.serve(async |mut stream| {
///         let mut buffer = [0; 4096];
///         while let length @ 1.. = read_next(&stream, &mut buffer).await? {
///             stream.write_all(&buffer[..length]).await?;
///         }
///         stream.flush().await
///     });
///     Ok(echo.await)
/// })
/// ```
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    max_connections: usize,
}

impl Server {
    /// Listens on `address`, which is `IP:PORT`.
    pub async fn bind(address: &str) -> io::Result<Self> {
        let explain = |error: io::Error| io::Error::new(error.kind(), format!("{address}: {error}"));
        let listener = TcpListener::bind(address).await.map_err(explain)?;
        Ok(Self { listener, max_connections: DEFAULT_MAX_CONNECTIONS })
    }

    /// The address that it listens on, with the port filled in.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Leaves callers waiting while this many connections are open. The default is 1024.
    pub fn max_connections(self, most: usize) -> Self {
        Self { max_connections: most, ..self }
    }

    /// Runs `handler` for each connection, as a referenced task, until a shutdown begins.
    ///
    /// It then accepts the callers that are already waiting, closes the socket, and resolves when the last
    /// connection has ended. To unreference or cancel the listener, [`spawn`](crate::spawn) this future.
    ///
    /// Any peer can cause an I/O error, so one from `handler` only ends that connection. Use
    /// [`fail`](crate::fail) for a fault of the server's own.
    #[track_caller]
    pub fn serve(
        self,
        handler: impl AsyncFn(TcpStream) -> io::Result<()> + 'static,
    ) -> impl Future<Output = ()> {
        self.accept_all(Origin::new("connection handler"), Rc::new(handler))
    }

    async fn accept_all(
        self,
        origin: Origin,
        handler: Rc<impl AsyncFn(TcpStream) -> io::Result<()> + 'static>,
    ) {
        let open = Rc::new(Open::default());
        let start = |stream| {
            let (handler, slot) = (handler.clone(), Slot::take(&open));
            Task::start(origin.clone(), async move {
                let _slot = slot;
                let _ = handler(stream).await;
                Ok(())
            });
        };

        let next = async || {
            open.fewer_than(self.max_connections).await;
            self.accept().await
        };
        while let Some(stream) = until_stopping(next()).await {
            start(stream);
        }

        // Closing the socket would reset the callers that it holds, and they may have sent requests.
        sleep(REFRESH).await;
        for _ in 0..MAX_WAITING_CALLERS {
            let Some(stream) = at_once(self.accept()).await else { break };
            start(stream);
        }
        drop(self.listener);
        open.fewer_than(1).await;
    }

    async fn accept(&self) -> TcpStream {
        use ErrorKind::{ConnectionAborted, ConnectionReset, WouldBlock};
        loop {
            match self.listener.incoming().next().await {
                Some(Ok(stream)) => return stream,
                Some(Err(error))
                    if !matches!(error.kind(), ConnectionAborted | ConnectionReset | WouldBlock) =>
                {
                    log(format_args!("could not accept a connection: {error}"));
                    sleep(ACCEPT_BACKOFF).await;
                }
                _ => {}
            }
        }
    }
}

/// Reads the first bytes of the next message, or gives 0 if the stream has ended or is idle in a shutdown.
///
/// Use it between messages, and a plain read within one. A drain then closes idle connections and lets
/// busy ones finish. Bytes that keep coming are still read, so a protocol whose peers never pause should
/// also look at [`is_stopping`](crate::is_stopping).
pub async fn read_next(mut stream: &TcpStream, buffer: &mut [u8]) -> io::Result<usize> {
    unless_stalled(LAST_CALL, stream.read(buffer)).await.unwrap_or(Ok(0))
}

/// The output of `future`, or `None` once it has been pending for `patience` of a shutdown.
pub(crate) async fn unless_stalled<T>(patience: Duration, future: impl Future<Output = T>) -> Option<T> {
    let mut future = std::pin::pin!(future);
    match before(stopping(), &mut future).await {
        Some(output) => Some(output),
        None => timeout(patience, future).await,
    }
}

/// The count of a server's connections.
#[derive(Default)]
struct Open {
    count: Cell<usize>,
    server: Cell<Option<Waker>>,
}

impl Open {
    async fn fewer_than(&self, limit: usize) {
        poll_fn(|context| {
            if self.count.get() < limit {
                return Poll::Ready(());
            }
            self.server.set(Some(context.waker().clone()));
            Poll::Pending
        })
        .await;
    }
}

/// Counts a connection as open until its task is dropped, however that ends.
struct Slot(Rc<Open>);

impl Slot {
    fn take(open: &Rc<Open>) -> Self {
        open.count.update(|count| count + 1);
        Self(open.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.count.update(|count| count - 1);
        if let Some(server) = self.0.server.take() {
            server.wake();
        }
    }
}
