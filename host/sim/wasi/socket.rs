//! A simulated TCP socket, with WASI's states and streams.

use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily};
use wasmtime_wasi::p2::{
    DynInputStream, DynOutputStream, InputStream, OutputStream, Pollable, StreamError, StreamResult,
};

use super::{CHUNK_BYTES, Process};
use crate::record::{SocketState, Thing};
use crate::sim::net::{self, Family, Network, Owner, SocketId};

pub(super) type Answer<T> = Result<T, ErrorCode>;

/// Settings that a guest can read back. Only the backlog changes what the network does.
#[derive(Clone, Copy)]
pub(super) struct Options {
    backlog: u64,
    pub(super) keep_alive: bool,
    pub(super) idle_time: u64,
    pub(super) interval: u64,
    pub(super) probes: u32,
    pub(super) hop_limit: u8,
    pub(super) receive_buffer: u64,
    pub(super) send_buffer: u64,
}

impl Options {
    /// As on Linux.
    const DEFAULT: Self = Self {
        backlog: 128,
        keep_alive: false,
        idle_time: 7_200_000_000_000,
        interval: 75_000_000_000,
        probes: 9,
        hop_limit: 64,
        receive_buffer: 64 << 10,
        send_buffer: 8 << 10,
    };
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Fresh,
    Bound,
    Listening,
    Connecting,
    Connected,
    /// A connect or a listen has failed.
    Closed,
}

/// An operation that was started and awaits its `finish-` call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Started {
    Bind,
    Listen,
    Connect,
}

pub(super) struct Socket {
    end: Arc<End>,
    pub(super) family: IpAddressFamily,
    options: Options,
    pub(super) phase: Phase,
    started: Option<Started>,
    /// A connect that has failed already, which only its `finish-` call reports.
    refusal: Option<ErrorCode>,
}

/// What a socket shares with its streams.
struct End {
    process: Process,
    id: SocketId,
    reading: AtomicBool,
    writing: AtomicBool,
}

impl End {
    fn with<T>(&self, call: impl FnOnce(&mut Network, SocketId) -> Result<T, net::Error>) -> Answer<T> {
        call(&mut self.process.machine().net, self.id).map_err(code)
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.process.machine().net.close(self.id);
    }
}

impl Socket {
    pub(super) fn open(process: &Process, family: IpAddressFamily) -> Answer<Self> {
        let version = if family == IpAddressFamily::Ipv4 { Family::V4 } else { Family::V6 };
        let id = process.machine().net.open(Owner(process.guest), version).map_err(code)?;
        Ok(Self::new(process, id, family, Options::DEFAULT, Phase::Fresh))
    }

    fn new(process: &Process, id: SocketId, family: IpAddressFamily, options: Options, phase: Phase) -> Self {
        let end = Arc::new(End { process: process.clone(), id, reading: true.into(), writing: true.into() });
        Self { end, family, options, phase, started: None, refusal: None }
    }

    fn require(&self, phases: &[Phase]) -> Answer<()> {
        if phases.contains(&self.phase) { Ok(()) } else { Err(ErrorCode::InvalidState) }
    }

    fn require_idle(&self, phases: &[Phase]) -> Answer<()> {
        if self.started.is_some() { Err(ErrorCode::ConcurrencyConflict) } else { self.require(phases) }
    }

    pub(super) fn start_bind(&mut self, address: SocketAddr, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Fresh])?;
        if !permitted {
            return Err(ErrorCode::AccessDenied);
        }
        self.end.with(|net, id| net.bind(id, address))?;
        (self.phase, self.started) = (Phase::Bound, Some(Started::Bind));
        Ok(())
    }

    pub(super) fn start_listen(&mut self, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Bound])?;
        let listening = if permitted { self.apply_backlog() } else { Err(ErrorCode::AccessDenied) };
        listening.inspect_err(|_| self.close())?;
        (self.phase, self.started) = (Phase::Listening, Some(Started::Listen));
        Ok(())
    }

    pub(super) fn set_backlog(&mut self, backlog: u64) -> Answer<()> {
        if backlog == 0 {
            return Err(ErrorCode::InvalidArgument);
        }
        self.require(&[Phase::Fresh, Phase::Bound, Phase::Listening])?;
        self.options.backlog = backlog;
        if self.phase == Phase::Listening { self.apply_backlog() } else { Ok(()) }
    }

    pub(super) fn options(&mut self) -> Answer<&mut Options> {
        if self.phase == Phase::Closed { Err(ErrorCode::InvalidState) } else { Ok(&mut self.options) }
    }

    fn apply_backlog(&self) -> Answer<()> {
        self.end.with(|net, id| net.listen(id, self.options.backlog.try_into().unwrap_or(usize::MAX)))
    }

    pub(super) fn start_connect(&mut self, address: SocketAddr, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Fresh, Phase::Bound])?;
        let connecting = if permitted {
            self.end.with(|net, id| net.connect(id, address))
        } else {
            Err(ErrorCode::AccessDenied)
        };
        if connecting == Err(ErrorCode::InvalidArgument) {
            return connecting;
        }
        (self.phase, self.started, self.refusal) =
            (Phase::Connecting, Some(Started::Connect), connecting.err());
        Ok(())
    }

    pub(super) fn finish(&mut self, operation: Started) -> Answer<()> {
        self.started.take_if(|started| *started == operation).map(drop).ok_or(ErrorCode::NotInProgress)
    }

    pub(super) fn finish_connect(&mut self) -> Answer<()> {
        let connected = self.connected();
        if self.started == Some(Started::Connect) && connected == Err(ErrorCode::WouldBlock) {
            return connected;
        }
        self.finish(Started::Connect)?;
        connected.inspect_err(|_| self.close())?;
        self.phase = Phase::Connected;
        Ok(())
    }

    fn connected(&self) -> Answer<()> {
        self.refusal.map_or_else(|| self.end.with(|net, id| net.connected(id)), Err)
    }

    fn close(&mut self) {
        self.phase = Phase::Closed;
        self.end.process.machine().net.close(self.end.id);
    }

    pub(super) fn accept(&self) -> Answer<Self> {
        self.require(&[Phase::Listening])?;
        let id = self.end.with(Network::accept)?;
        Ok(Self::new(&self.end.process, id, self.family, self.options, Phase::Connected))
    }

    pub(super) fn streams(&self) -> (DynInputStream, DynOutputStream) {
        (
            Box::new(Receiver(self.end.clone())),
            Box::new(Sender { end: self.end.clone(), permit: 0, failure: None }),
        )
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> Answer<()> {
        self.require(&[Phase::Connected])?;
        self.end.reading.fetch_and(how == Shutdown::Write, Relaxed);
        self.end.writing.fetch_and(how == Shutdown::Read, Relaxed);
        // As in `wasmtime-wasi`, a connection that is already over is no error.
        let _ = self.end.with(|net, id| net.shutdown(id, how));
        Ok(())
    }

    pub(super) fn local_address(&self) -> Answer<SocketAddr> {
        self.require(&[Phase::Bound, Phase::Listening, Phase::Connected])?;
        self.end.with(|net, id| net.local_address(id))
    }

    pub(super) fn remote_address(&self) -> Answer<SocketAddr> {
        self.require(&[Phase::Connected])?;
        self.end.with(|net, id| net.peer_address(id))
    }

    pub(super) fn describe(&self) -> Thing {
        let state = match self.phase {
            Phase::Fresh | Phase::Bound | Phase::Closed => SocketState::Unconnected,
            Phase::Listening => SocketState::Listening,
            Phase::Connecting => SocketState::Connecting,
            Phase::Connected => SocketState::Connected,
        };
        Thing::Socket { state, local: self.local_address().ok(), remote: self.remote_address().ok() }
    }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        let id = self.end.id;
        let is_ready = |net: &Network| match (self.started, self.phase) {
            (Some(Started::Connect), _) => {
                self.refusal.is_some() || net.connected(id) != Err(net::Error::WouldBlock)
            }
            (None, Phase::Listening) => net.is_acceptable(id),
            _ => true,
        };
        self.end.process.until(|machine| is_ready(&machine.net)).await;
    }
}

struct Receiver(Arc<End>);

#[async_trait::async_trait]
impl Pollable for Receiver {
    async fn ready(&mut self) {
        let End { process, id, reading, .. } = &*self.0;
        process.until(|machine| !reading.load(Relaxed) || machine.net.is_readable(*id)).await;
    }
}

#[async_trait::async_trait]
impl InputStream for Receiver {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        if !self.0.reading.load(Relaxed) {
            return Err(StreamError::Closed);
        } else if size == 0 {
            return Ok(Bytes::new());
        }
        let mut buffer = vec![0; size.min(CHUNK_BYTES)];
        let end = match self.0.with(|net, id| net.read(id, &mut buffer)) {
            Err(ErrorCode::WouldBlock) => return Ok(Bytes::new()),
            Ok(read @ 1..) => return Ok(Bytes::from(buffer).split_to(read)),
            Ok(0) => StreamError::Closed,
            Err(code) => StreamError::LastOperationFailed(code.into()),
        };
        self.0.reading.store(false, Relaxed);
        Err(end)
    }
}

struct Sender {
    end: Arc<End>,
    permit: usize,
    /// Why the stream closed, unless that was in order.
    failure: Option<ErrorCode>,
}

#[async_trait::async_trait]
impl Pollable for Sender {
    async fn ready(&mut self) {
        let End { process, id, writing, .. } = &*self.end;
        process.until(|machine| !writing.load(Relaxed) || machine.net.is_writable(*id)).await;
    }
}

#[async_trait::async_trait]
impl OutputStream for Sender {
    fn check_write(&mut self) -> StreamResult<usize> {
        self.flush()?;
        let net = &self.end.process.machine().net;
        self.permit = match net.capacity(self.end.id) {
            // The connection is broken, which only a write finds out.
            0 if net.is_writable(self.end.id) => CHUNK_BYTES,
            capacity => capacity.min(CHUNK_BYTES),
        };
        Ok(self.permit)
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.flush()?;
        if bytes.len() > self.permit {
            return Err(StreamError::trap("wrote more than check-write permitted"));
        } else if bytes.is_empty() {
            return Ok(());
        }
        let written = self.end.process.machine().net.write(self.end.id, &bytes);
        if let Err(error) = written {
            self.end.writing.store(false, Relaxed);
            self.failure = (error != net::Error::BrokenPipe).then(|| code(error));
        }
        self.check_write().map(drop)
    }

    fn flush(&mut self) -> StreamResult<()> {
        match self.failure {
            _ if self.end.writing.load(Relaxed) => Ok(()),
            Some(code) => Err(StreamError::LastOperationFailed(code.into())),
            None => Err(StreamError::Closed),
        }
    }
}

fn code(error: net::Error) -> ErrorCode {
    match error {
        net::Error::WouldBlock => ErrorCode::WouldBlock,
        net::Error::InvalidState => ErrorCode::InvalidState,
        net::Error::InvalidArgument => ErrorCode::InvalidArgument,
        net::Error::AddressInUse => ErrorCode::AddressInUse,
        net::Error::AddressNotAvailable => ErrorCode::AddressNotBindable,
        net::Error::Refused => ErrorCode::ConnectionRefused,
        net::Error::Reset | net::Error::BrokenPipe => ErrorCode::ConnectionReset,
        net::Error::TooManySockets => ErrorCode::NewSocketLimit,
    }
}
