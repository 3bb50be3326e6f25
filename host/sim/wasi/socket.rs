//! A simulated TCP socket, with WASI's states and options.

use std::net::{Shutdown, SocketAddr};
use std::sync::Arc;

use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, Pollable};

use super::Process;
use super::connection::{Answer, End, code};
use crate::record::{SocketState, Thing};
use crate::sim::net::{self, Family, Network, Owner, SocketId};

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
    /// A connect or a listen has failed, and most calls now give this error.
    Closed(ErrorCode),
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
    /// A connect that has failed already, which the guest has yet to learn.
    refusal: Option<ErrorCode>,
}

impl Socket {
    pub(super) fn open(process: &Process, family: IpAddressFamily) -> Answer<Self> {
        let id = process.machine().net.open(Owner(process.guest), version(family)).map_err(code)?;
        Ok(Self::new(process, id, family, Options::DEFAULT, Phase::Fresh))
    }

    fn new(process: &Process, id: SocketId, family: IpAddressFamily, options: Options, phase: Phase) -> Self {
        Self { end: End::new(process, id), family, options, phase, started: None, refusal: None }
    }

    fn require(&self, phases: &[Phase]) -> Answer<()> {
        if phases.contains(&self.phase) { Ok(()) } else { Err(ErrorCode::InvalidState) }
    }

    /// For the calls that repeat the error of a socket that has failed.
    fn require_open(&self, phases: &[Phase]) -> Answer<()> {
        if let Phase::Closed(error) = self.phase { Err(error) } else { self.require(phases) }
    }

    fn require_idle(&self, phases: &[Phase]) -> Answer<()> {
        if self.started.is_some() { Err(ErrorCode::ConcurrencyConflict) } else { self.require(phases) }
    }

    pub(super) fn start_bind(&mut self, address: SocketAddr, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Fresh])?;
        if !version(self.family).admits(address.ip()) {
            return Err(ErrorCode::InvalidArgument);
        } else if !permitted {
            return Err(ErrorCode::AccessDenied);
        }
        self.end.with(|net, id| net.bind(id, address))?;
        (self.phase, self.started) = (Phase::Bound, Some(Started::Bind));
        Ok(())
    }

    pub(super) fn start_listen(&mut self, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Bound])?;
        let listening = if permitted { self.apply_backlog() } else { Err(ErrorCode::AccessDenied) };
        listening.inspect_err(|_| self.close(ErrorCode::Unknown))?;
        (self.phase, self.started) = (Phase::Listening, Some(Started::Listen));
        let port = self.local_address()?.port();
        self.end.process.machine().trace.iter_mut().for_each(|trace| trace.ports.push(port));
        Ok(())
    }

    pub(super) fn set_backlog(&mut self, backlog: u64) -> Answer<()> {
        if backlog == 0 {
            return Err(ErrorCode::InvalidArgument);
        }
        self.require_open(&[Phase::Fresh, Phase::Bound, Phase::Listening])?;
        self.options.backlog = backlog;
        if self.phase == Phase::Listening { self.apply_backlog() } else { Ok(()) }
    }

    pub(super) fn options(&mut self) -> Answer<&mut Options> {
        self.require_open(&[Phase::Fresh, Phase::Bound, Phase::Listening, Phase::Connected])?;
        Ok(&mut self.options)
    }

    fn apply_backlog(&self) -> Answer<()> {
        self.end.with(|net, id| net.listen(id, self.options.backlog.try_into().unwrap_or(usize::MAX)))
    }

    pub(super) fn start_connect(&mut self, address: SocketAddr, permitted: bool) -> Answer<()> {
        self.require_idle(&[Phase::Fresh, Phase::Bound])?;
        if !version(self.family).can_reach(address) {
            return Err(ErrorCode::InvalidArgument);
        }
        let connecting = if permitted {
            self.end.with(|net, id| net.connect(id, address))
        } else {
            Err(ErrorCode::AccessDenied)
        };
        (self.phase, self.started, self.refusal) =
            (Phase::Connecting, Some(Started::Connect), connecting.err());
        Ok(())
    }

    pub(super) fn finish(&mut self, operation: Started) -> Answer<()> {
        self.started.take_if(|started| *started == operation).map(drop).ok_or(ErrorCode::NotInProgress)
    }

    pub(super) fn finish_connect(&mut self) -> Answer<()> {
        self.settle();
        if self.phase == Phase::Connecting {
            return Err(ErrorCode::WouldBlock);
        }
        self.finish(Started::Connect).and(self.require_open(&[Phase::Connected]))
    }

    /// Takes note of how a connect has gone. As in Wasmtime, polling does that too.
    fn settle(&mut self) {
        if self.phase == Phase::Connecting {
            match self.refusal.map_or_else(|| self.end.with(|net, id| net.connected(id)), Err) {
                Ok(()) => self.phase = Phase::Connected,
                Err(ErrorCode::WouldBlock) => {}
                Err(error) => self.close(error),
            }
        }
    }

    fn close(&mut self, error: ErrorCode) {
        self.phase = Phase::Closed(error);
        self.end.process.machine().net.close(self.end.id);
    }

    pub(super) fn accept(&self) -> Answer<Self> {
        self.require(&[Phase::Listening])?;
        let id = self.end.with(Network::accept)?;
        Ok(Self::new(&self.end.process, id, self.family, self.options, Phase::Connected))
    }

    pub(super) fn streams(&self) -> (DynInputStream, DynOutputStream) {
        self.end.streams()
    }

    pub(super) fn shutdown(&self, how: Shutdown) -> Answer<()> {
        self.require_idle(&[Phase::Connected]).map_err(|_| ErrorCode::InvalidState)?;
        self.end.shutdown(how);
        Ok(())
    }

    pub(super) fn local_address(&self) -> Answer<SocketAddr> {
        self.require_open(&[Phase::Bound, Phase::Listening, Phase::Connected])?;
        self.end.with(|net, id| net.local_address(id))
    }

    pub(super) fn remote_address(&self) -> Answer<SocketAddr> {
        self.require_open(&[Phase::Connected])?;
        self.end.with(|net, id| net.peer_address(id))
    }

    pub(super) fn describe(&self) -> Thing {
        let state = match self.phase {
            Phase::Fresh | Phase::Bound | Phase::Closed(_) => SocketState::Unconnected,
            Phase::Listening => SocketState::Listening,
            Phase::Connecting => SocketState::Connecting,
            Phase::Connected => SocketState::Connected,
        };
        Thing::Socket { state, local: self.local_address().ok(), remote: self.remote_address().ok() }
    }
}

fn version(family: IpAddressFamily) -> Family {
    if family == IpAddressFamily::Ipv4 { Family::V4 } else { Family::V6 }
}

#[async_trait::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        let id = self.end.id;
        let is_ready = |net: &Network| match self.phase {
            Phase::Connecting => self.refusal.is_some() || net.connected(id) != Err(net::Error::WouldBlock),
            Phase::Listening if self.started.is_none() => net.is_acceptable(id),
            _ => true,
        };
        self.end.process.until(|machine| is_ready(&machine.net)).await;
        self.settle();
    }
}
