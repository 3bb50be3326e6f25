//! Scripted clients and servers on real loopback sockets.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{Sleep, sleep, timeout};

use crate::peer::{self, Report, Tag, Transport};
use crate::scenario::peer as settings;

/// How long pending requests get once the run is over. A guest's last bytes may still be in the kernel.
const SETTLE: Duration = Duration::from_millis(50);

/// Why a scripted peer cannot run on the real network.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PeerError {
    /// Its address could reach, or be reached from, another machine.
    #[error(
        "`{name}` has the address {address}, which is not loopback; use 127.0.0.1, or simulate it with --sim"
    )]
    NotLoopback {
        /// The peer's name.
        name: String,
        /// Its address.
        address: SocketAddr,
    },
    /// A server could not listen on its address.
    #[error("`{name}` cannot listen on {address}")]
    Listen {
        /// The server's name.
        name: String,
        /// Its address.
        address: SocketAddr,
        /// What the operating system said.
        source: io::Error,
    },
}

fn require_loopback(name: String, address: SocketAddr) -> Result<(), PeerError> {
    if address.ip().is_loopback() { Ok(()) } else { Err(PeerError::NotLoopback { name, address }) }
}

/// A scripted client that has not started.
pub(crate) struct Client(peer::Client<Stream>);

impl Client {
    /// The client at this index of a scenario.
    pub(crate) fn new(settings: &settings::Client, index: usize) -> Result<Self, PeerError> {
        require_loopback(settings.name(index), settings.connect.0)?;
        Ok(Self(peer::Client::new(settings, index)))
    }

    /// Starts the client, calls `on_done` once its workload is done, and returns soon after `finish` does,
    /// with every request reported. `began` is when the run began.
    pub(crate) async fn run(
        self,
        began: Instant,
        finish: impl Future<Output = ()>,
        on_done: impl FnOnce(),
        mut report: impl FnMut(Report),
    ) {
        let Self(mut client) = self;
        let (mut alarm, mut finish, mut on_done) = (Alarm::new(began), pin!(finish), Some(on_done));
        client.start(began.elapsed());
        poll_fn(|context| {
            if finish.as_mut().poll(context).is_ready() {
                return Poll::Ready(());
            }
            alarm.poll_peer(context, |now, transport| client.poll(now, transport, &mut report));
            if let Some(on_done) = on_done.take_if(|_| client.is_done()) {
                on_done();
            }
            Poll::Pending
        })
        .await;

        client.stop();
        let settled = poll_fn(|context| {
            alarm.poll_peer(context, |now, transport| client.poll(now, transport, &mut report));
            if client.has_pending() { Poll::Pending } else { Poll::Ready(()) }
        });
        _ = timeout(SETTLE, settled).await;
        client.finish(began.elapsed(), &mut Sockets(&mut Context::from_waker(Waker::noop())), &mut report);
    }
}

/// A scripted server that is listening.
pub(crate) struct Server(peer::Server<TcpListener, Stream>);

impl Server {
    /// Binds the server at this index of a scenario, so that guests can connect before it runs.
    pub(crate) async fn bind(settings: &settings::Server, index: usize) -> Result<Self, PeerError> {
        let address = settings.listen.0;
        require_loopback(settings.name(index), address)?;
        match TcpListener::bind(address).await {
            Ok(listener) => Ok(Self(peer::Server::new(settings, index, listener))),
            Err(source) => Err(PeerError::Listen { name: settings.name(index), address, source }),
        }
    }

    /// Serves until the future is dropped, which closes every socket. `began` is when the run began.
    pub(crate) async fn run(self, began: Instant, mut report: impl FnMut(Report)) -> Infallible {
        let (Self(mut server), mut alarm) = (self, Alarm::new(began));
        poll_fn(|context| {
            alarm.poll_peer(context, |now, transport| server.poll(now, transport, &mut report));
            Poll::Pending
        })
        .await
    }

    /// Where it listens, for tests that let the kernel choose the port.
    #[cfg(test)]
    pub(crate) fn address(&self) -> SocketAddr {
        self.0.listener().local_addr().unwrap()
    }
}

/// Wakes a peer's task at the peer's deadline.
struct Alarm {
    began: Instant,
    sleep: Pin<Box<Sleep>>,
}

impl Alarm {
    fn new(began: Instant) -> Self {
        Self { began, sleep: Box::pin(sleep(Duration::ZERO)) }
    }

    fn poll_peer(
        &mut self,
        context: &mut Context<'_>,
        poll: impl FnOnce(Duration, &mut Sockets<'_, '_>) -> Option<Duration>,
    ) {
        let now = self.began.elapsed();
        let Some(deadline) = poll(now, &mut Sockets(context)) else { return };
        // A time too distant for the clock never comes.
        let Some(instant) = self.began.checked_add(deadline) else { return };
        self.sleep.as_mut().reset(instant.into());
        // The timer rounds up to a millisecond, which a peer that has more to do now should not wait for.
        if deadline <= now || self.sleep.as_mut().poll(context).is_ready() {
            context.waker().wake_by_ref();
        }
    }
}

enum Stream {
    Connecting(Pin<Box<dyn Future<Output = io::Result<TcpStream>> + Send>>),
    Open(TcpStream),
}

impl Stream {
    fn open(&mut self) -> io::Result<Pin<&mut TcpStream>> {
        match self {
            Self::Open(stream) => Ok(Pin::new(stream)),
            Self::Connecting(_) => Err(ErrorKind::NotConnected.into()),
        }
    }
}

/// Tokio's sockets, for the length of one poll. A call that would block leaves the task's waker behind.
struct Sockets<'a, 'b>(&'a mut Context<'b>);

impl Transport for Sockets<'_, '_> {
    type Listener = TcpListener;
    type Stream = Stream;

    fn accept(&mut self, listener: &TcpListener) -> io::Result<Stream> {
        let (stream, _) = or_would_block(listener.poll_accept(self.0))?;
        Ok(opened(stream))
    }

    fn connect(&mut self, address: SocketAddr) -> io::Result<Stream> {
        Ok(Stream::Connecting(Box::pin(TcpStream::connect(address))))
    }

    fn connected(&mut self, stream: &mut Stream) -> io::Result<()> {
        if let Stream::Connecting(connecting) = stream {
            *stream = opened(or_would_block(connecting.as_mut().poll(self.0))?);
        }
        Ok(())
    }

    fn read(&mut self, stream: &mut Stream, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        or_would_block(stream.open()?.poll_read(self.0, &mut buffer))?;
        Ok(buffer.filled().len())
    }

    fn write(&mut self, stream: &mut Stream, bytes: &[u8]) -> io::Result<usize> {
        or_would_block(stream.open()?.poll_write(self.0, bytes))
    }

    fn close(&mut self, mut stream: Stream) {
        // As guests do, and so as the simulator does. It fails only if the connection is over already.
        _ = stream.open().map(|stream| stream.poll_shutdown(self.0));
    }

    fn reset(&mut self, mut stream: Stream) {
        _ = stream.open().and_then(|stream| stream.set_zero_linger());
    }

    fn bytes_read_by_peer(&self, _: &Stream) -> Option<u64> {
        None
    }

    fn tag(&mut self, _: &Stream, _: Tag) {}

    /// A busy peer finds many sockets ready at each poll, so trying them all costs little.
    fn take_stirred(&mut self) -> Option<BTreeSet<Tag>> {
        None
    }
}

fn opened(stream: TcpStream) -> Stream {
    // Nagle's algorithm would add delays that no script asked for, but the stream works without this.
    _ = stream.set_nodelay(true);
    Stream::Open(stream)
}

fn or_would_block<T>(poll: Poll<io::Result<T>>) -> io::Result<T> {
    match poll {
        Poll::Ready(result) => result,
        Poll::Pending => Err(ErrorKind::WouldBlock.into()),
    }
}
