//! `wasi:sockets`: TCP, and the names that need no query.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use wasmtime::Result;
use wasmtime::component::{Lift, Linker, Lower, Resource};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::tcp::ShutdownType;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, Pollable};

use super::Sim;
use super::connection::Answer;
use super::socket::{Options, Phase, Socket, Started};
use crate::guest::State;
use crate::guest::bind::{Interface, delete};
use crate::guest::network::Purpose;
use crate::record::{SocketState, Thing};

pub(super) struct Network;

type Tcp = Resource<Socket>;
type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

/// The one address of a name, until it is read.
struct Addresses(Option<IpAddr>);

#[async_trait::async_trait]
impl Pollable for Addresses {
    async fn ready(&mut self) {}
}

impl State<Sim> {
    fn socket(&mut self, socket: &Tcp) -> Result<&mut Socket> {
        Ok(self.world.table.get_mut(socket)?)
    }

    fn may_use(&mut self, purpose: Purpose, address: SocketAddr) -> bool {
        self.context.may_use(&self.world.guest.settings.allow_net, purpose, address)
    }

    fn adopt(&mut self, socket: Socket) -> Result<Tcp> {
        let thing = socket.describe();
        Ok(self.world.table.push(socket).inspect(|socket| self.context.open(socket.rep(), thing))?)
    }

    /// Takes a step that changes what the socket is.
    fn step(&mut self, socket: &Tcp, step: impl FnOnce(&mut Socket) -> Answer<()>) -> Result<Answer<()>> {
        let stepped = step(self.socket(socket)?);
        if stepped.is_ok() {
            let thing = self.socket(socket)?.describe();
            self.context.ledger().update(socket.rep(), thing);
        }
        Ok(stepped)
    }

    fn streams(&mut self, socket: &Tcp) -> Result<Streams> {
        let (input, output) = self.socket(socket)?.streams();
        let streams =
            (self.world.table.push_child(input, socket)?, self.world.table.push_child(output, socket)?);
        self.context.ledger().derive_all([streams.0.rep(), streams.1.rep()], socket.rep());
        Ok(streams)
    }
}

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    Interface::wasi(linker, "sockets/network")?.resource::<Network>("network", delete)?;
    Interface::wasi(linker, "sockets/instance-network")?
        .function("instance-network", |state, ()| Ok(state.world.table.push(Network)?))?;
    Interface::wasi(linker, "sockets/tcp-create-socket")?.function(
        "create-tcp-socket",
        |state, (family,)| {
            Socket::open(&state.world.process, family)
                .map_or_else(|code| Ok(Err(code)), |socket| state.adopt(socket).map(Ok))
        },
    )?;

    let mut tcp = Interface::wasi(linker, "sockets/tcp")?;
    tcp.resource::<Socket>("tcp-socket", delete)?;
    define_connections(&mut tcp)?;
    define_properties(&mut tcp)?;
    define_lookups(Interface::wasi(linker, "sockets/ip-name-lookup")?)
}

fn define_connections(tcp: &mut Interface<'_, Sim>) -> Result<()> {
    tcp.function("[method]tcp-socket.subscribe", State::subscribe::<Socket>)?;
    tcp.function(
        "[method]tcp-socket.start-bind",
        |state, (socket, _, address): (Tcp, Resource<Network>, IpSocketAddress)| {
            let permitted = state.may_use(Purpose::Bind, address.into());
            state.step(&socket, |socket| socket.start_bind(address.into(), permitted))
        },
    )?;
    tcp.function("[method]tcp-socket.finish-bind", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.finish(Started::Bind))
    })?;
    tcp.function("[method]tcp-socket.start-listen", |state, (socket,): (Tcp,)| {
        let permitted = state
            .socket(&socket)?
            .local_address()
            .is_ok_and(|address| state.may_use(Purpose::Listen, address));
        Ok(state
            .step(&socket, |socket| socket.start_listen(permitted))?
            .inspect(|()| state.context.settle_in()))
    })?;
    tcp.function("[method]tcp-socket.finish-listen", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.finish(Started::Listen))
    })?;
    tcp.function(
        "[method]tcp-socket.start-connect",
        |state, (socket, _, address): (Tcp, Resource<Network>, IpSocketAddress)| {
            let permitted = state.may_use(Purpose::Reach, address.into());
            let thing =
                Thing::Socket { state: SocketState::Connecting, local: None, remote: Some(address.into()) };
            let started = state.socket(&socket)?.start_connect(address.into(), permitted);
            Ok(started.inspect(|()| state.context.ledger().update(socket.rep(), thing)))
        },
    )?;
    tcp.function("[method]tcp-socket.finish-connect", |state, (socket,): (Tcp,)| {
        state
            .step(&socket, Socket::finish_connect)?
            .map_or_else(|code| Ok(Err(code)), |()| state.streams(&socket).map(Ok))
    })?;
    tcp.function("[method]tcp-socket.accept", |state, (listener,): (Tcp,)| {
        let socket = match state.socket(&listener)?.accept() {
            Ok(socket) => state.adopt(socket)?,
            Err(code) => return Ok(Err(code)),
        };
        state.context.progress();
        state.streams(&socket).map(|(input, output)| Ok((socket, input, output)))
    })?;
    tcp.function("[method]tcp-socket.shutdown", |state, (socket, how): (Tcp, ShutdownType)| {
        Ok(state.socket(&socket)?.shutdown(how.into()))
    })
}

fn define_properties(tcp: &mut Interface<'_, Sim>) -> Result<()> {
    tcp.function("[method]tcp-socket.local-address", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.local_address().map(IpSocketAddress::from))
    })?;
    tcp.function("[method]tcp-socket.remote-address", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.remote_address().map(IpSocketAddress::from))
    })?;
    tcp.function("[method]tcp-socket.is-listening", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.phase == Phase::Listening)
    })?;
    tcp.function("[method]tcp-socket.address-family", |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.family)
    })?;
    tcp.function("[method]tcp-socket.set-listen-backlog-size", |state, (socket, backlog): (Tcp, u64)| {
        Ok(state.socket(&socket)?.set_backlog(backlog))
    })?;
    option(tcp, "keep-alive-enabled", |options| &mut options.keep_alive, Some)?;
    option(tcp, "keep-alive-idle-time", |options| &mut options.idle_time, keep_alive_time)?;
    option(tcp, "keep-alive-interval", |options| &mut options.interval, keep_alive_time)?;
    option(tcp, "keep-alive-count", |options| &mut options.probes, |count| positive(count.min(127)))?;
    option(tcp, "hop-limit", |options| &mut options.hop_limit, positive)?;
    option(tcp, "receive-buffer-size", |options| &mut options.receive_buffer, positive)?;
    option(tcp, "send-buffer-size", |options| &mut options.send_buffer, positive)
}

fn positive<V: Into<u64> + Copy>(value: V) -> Option<V> {
    (value.into() > 0).then_some(value)
}

/// Linux counts whole seconds, in 15 bits.
fn keep_alive_time(nanoseconds: u64) -> Option<u64> {
    const SECOND: u64 = 1_000_000_000;
    positive(nanoseconds.div_ceil(SECOND).min(32_767) * SECOND)
}

/// Defines an option's getter and its setter. `accept` gives the value to keep, if it is valid.
fn option<V: Lift + Lower + Copy + 'static>(
    tcp: &mut Interface<'_, Sim>,
    name: &str,
    field: fn(&mut Options) -> &mut V,
    accept: fn(V) -> Option<V>,
) -> Result<()> {
    tcp.function(&format!("[method]tcp-socket.{name}"), move |state, (socket,): (Tcp,)| {
        Ok(state.socket(&socket)?.options().map(|options| *field(options)))
    })?;
    tcp.function(&format!("[method]tcp-socket.set-{name}"), move |state, (socket, value): (Tcp, V)| {
        let options = state.socket(&socket)?.options();
        let value = accept(value).ok_or(ErrorCode::InvalidArgument);
        Ok(value.and_then(|value| options.map(|options| *field(options) = value)))
    })
}

fn define_lookups(mut lookups: Interface<'_, Sim>) -> Result<()> {
    lookups.resource::<Addresses>("resolve-address-stream", delete)?;
    lookups.function("[method]resolve-address-stream.subscribe", State::subscribe::<Addresses>)?;
    lookups.function(
        "[method]resolve-address-stream.resolve-next-address",
        |state, (addresses,): (Resource<Addresses>,)| {
            Ok(Answer::Ok(state.world.table.get_mut(&addresses)?.0.take().map(IpAddress::from)))
        },
    )?;
    lookups.function("resolve-addresses", |state, (_, name): (Resource<Network>, String)| {
        let localhost = (name == "localhost").then_some(Ipv4Addr::LOCALHOST.into());
        let Some(address) = localhost.or_else(|| name.trim_matches(['[', ']']).parse().ok()) else {
            state.context.not_simulated(&format!("looking up {name}"));
            return Ok(Err(ErrorCode::PermanentResolverFailure));
        };
        Ok(Ok(state.world.table.push(Addresses(Some(address)))?))
    })
}
