//! Just enough of an HTTP server, on one `poll` over its sockets, the signals and a timer.

use std::collections::VecDeque;
use std::io;
use std::thread::sleep;
use std::time::{Duration, Instant};

use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::io::poll::poll;
use wasip2::io::streams::{InputStream, OutputStream};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp::TcpSocket;
use wasip2::sockets::tcp_create_socket::create_tcp_socket;
use winddown_sdk::Signals;

const ADDRESS: Ipv4SocketAddress = Ipv4SocketAddress { address: (127, 0, 0, 1), port: 8080 };
const MAX_REQUEST_BYTES: usize = 4096;

/// What ended a wait.
pub enum Event {
    Signal,
    Request(Request),
    /// A client closed a connection that had no request in progress.
    Disconnected,
    Timer,
}

pub struct Server {
    listener: Option<TcpSocket>,
    /// The connections that are waiting for a request.
    idle: Vec<Connection>,
}

impl Server {
    pub fn listen() -> io::Result<Self> {
        let listener = open_listener().map_err(io::Error::other)?;
        Ok(Self { listener: Some(listener), idle: Vec::new() })
    }

    pub fn stop_listening(&mut self) {
        self.listener = None;
    }

    pub fn is_listening(&self) -> bool {
        self.listener.is_some()
    }

    /// Waits for another request on a connection whose last one has been answered.
    pub fn keep_alive(&mut self, answered: Request) {
        self.idle.push(answered.connection);
    }

    pub fn has_connections(&self) -> bool {
        !self.idle.is_empty()
    }

    pub fn close_idle_connections(&mut self) {
        self.idle.clear();
    }

    /// Waits for a request, or gives `None` for a signal.
    pub fn next_request(&mut self, signals: &Signals) -> Option<Request> {
        loop {
            match self.next_event(signals, None) {
                Event::Signal => return None,
                Event::Request(request) => return Some(request),
                Event::Disconnected | Event::Timer => {}
            }
        }
    }

    /// Waits for something to happen, or until `timer`.
    pub fn next_event(&mut self, signals: &Signals, timer: Option<Instant>) -> Event {
        loop {
            if signals.check().is_some() {
                return Event::Signal;
            }
            let left = timer.map(|timer| timer.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                return Event::Timer;
            }
            if let Some(Ok((socket, input, output))) = self.listener.as_ref().map(TcpSocket::accept) {
                self.idle.push(Connection { input, output, _socket: socket, received: Vec::new() });
            }
            if let Some(event) = self.receive() {
                return event;
            }

            let mut sources = vec![signals.subscribe()];
            sources.extend(self.listener.iter().map(TcpSocket::subscribe));
            sources.extend(self.idle.iter().map(|connection| connection.input.subscribe()));
            sources
                .extend(left.map(|left| subscribe_duration(left.as_nanos().try_into().unwrap_or(u64::MAX))));
            poll(&sources.iter().collect::<Vec<_>>());
        }
    }

    fn receive(&mut self) -> Option<Event> {
        let mut connections = self.idle.iter_mut().enumerate();
        let (index, message) =
            connections.find_map(|(index, connection)| Some((index, connection.receive().transpose()?)))?;
        let connection = self.idle.remove(index);
        Some(match message {
            Ok((path, body)) => Event::Request(Request { path, body, connection }),
            Err(_) => Event::Disconnected,
        })
    }
}

fn open_listener() -> Result<TcpSocket, ErrorCode> {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4)?;
    socket.start_bind(&instance_network(), IpSocketAddress::Ipv4(ADDRESS))?;
    socket.finish_bind()?;
    socket.start_listen()?;
    socket.finish_listen()?;
    Ok(socket)
}

struct Connection {
    input: InputStream,
    output: OutputStream,
    /// Declared after its streams, which must be dropped first.
    _socket: TcpSocket,
    received: Vec<u8>,
}

impl Connection {
    /// Reads what has arrived, and gives the path and body of a request once it is whole.
    fn receive(&mut self) -> io::Result<Option<(String, String)>> {
        self.received.extend(self.input.read(MAX_REQUEST_BYTES as u64).map_err(io::Error::other)?);
        if self.received.len() > MAX_REQUEST_BYTES {
            return Err(io::Error::other("the request is too long"));
        }
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut head = httparse::Request::new(&mut headers);
        let httparse::Status::Complete(start) = head.parse(&self.received).map_err(io::Error::other)? else {
            return Ok(None);
        };
        let length = head.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
        let length = length.map_or(Ok(0), |header| String::from_utf8_lossy(header.value).parse());
        let Some(body) = self.received[start..].get(..length.map_err(io::Error::other)?) else {
            return Ok(None);
        };
        let (end, path) = (start + body.len(), head.path.unwrap_or_default().into());
        let body = String::from_utf8_lossy(body).into();
        self.received.drain(..end);
        Ok(Some((path, body)))
    }
}

/// Dropping a request closes its connection.
pub struct Request {
    pub path: String,
    pub body: String,
    connection: Connection,
}

impl Request {
    pub fn reply(&self, status: u16, body: &str) {
        // A client that has gone away is no failure of the server's.
        let _ = self.send(&(head(status, body.len()) + body));
    }

    /// Replies 200 or 500 according to `outcome`, and passes it on.
    pub fn acknowledge(&self, outcome: io::Result<()>) -> io::Result<()> {
        match &outcome {
            Ok(()) => self.reply(200, "ok\n"),
            Err(error) => self.reply(500, &format!("{error}\n")),
        }
        outcome
    }

    /// Sends a part of the reply.
    pub fn send(&self, text: &str) -> io::Result<()> {
        self.connection.output.blocking_write_and_flush(text.as_bytes()).map_err(io::Error::other)
    }
}

/// The part of a reply that comes before its body.
pub fn head(status: u16, body_bytes: usize) -> String {
    format!("HTTP/1.1 {status} \r\nContent-Length: {body_bytes}\r\n\r\n")
}

/// Requests that are waiting for something slow, such as a backend.
pub struct InFlight {
    delay: Duration,
    requests: VecDeque<(Instant, Request)>,
}

impl InFlight {
    pub fn new(delay: Duration) -> Self {
        Self { delay, requests: VecDeque::new() }
    }

    pub fn push(&mut self, request: Request) {
        self.requests.push_back((Instant::now() + self.delay, request));
    }

    /// When the oldest can go on.
    pub fn due(&self) -> Option<Instant> {
        self.requests.front().map(|(due, _)| *due)
    }

    /// Takes the oldest, once it can go on.
    pub fn pop(&mut self) -> Option<Request> {
        let (due, request) = self.requests.pop_front()?;
        sleep(due.saturating_duration_since(Instant::now()));
        Some(request)
    }

    /// Takes in requests, and passes each to `finish` when it is due, until there is a signal.
    pub fn serve(&mut self, mut server: Server, signals: &Signals, mut finish: impl FnMut(Request)) {
        loop {
            match server.next_event(signals, self.due()) {
                Event::Signal => return,
                Event::Request(request) => self.push(request),
                Event::Timer => self.pop().into_iter().for_each(&mut finish),
                Event::Disconnected => {}
            }
        }
    }

    /// Passes each request that is left to `finish`, when it is due.
    pub fn drain(mut self, finish: impl FnMut(Request)) {
        std::iter::from_fn(|| self.pop()).for_each(finish);
    }
}
