//! Real sockets, tracked by address and held to the guest's grants.

use std::net::SocketAddr;
use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::WasiCtxBuilder;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{Host as _, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress};
use wasmtime_wasi::p2::bindings::sockets::tcp::HostTcpSocket as Tcp;
use wasmtime_wasi::p2::bindings::sockets::udp::{
    HostIncomingDatagramStream, HostOutgoingDatagramStream, HostUdpSocket as Udp, IncomingDatagramStream,
    OutgoingDatagramStream,
};
use wasmtime_wasi::p2::bindings::sockets::{tcp_create_socket::Host as _, udp_create_socket::Host as _};
use wasmtime_wasi::p2::{Network, TcpSocket, UdpSocket};
use wasmtime_wasi::sockets::{SocketAddrUse, WasiSocketsView};

use super::{Real, answer};
use crate::guest::bind::{Interface, borrow, delete};
use crate::guest::network::{Purpose, permits};
use crate::guest::{State, label};
use crate::record::{SocketState, Thing};
use crate::scenario::Net;

type Answer<T> = Result<T, ErrorCode>;

/// Sets up Wasmtime's own check, which sees every use of an address. The checks below only add the advice.
pub(super) fn permit(wasi: &mut WasiCtxBuilder, allowed: Arc<[Net]>) {
    wasi.allow_tcp(true).allow_udp(true).allow_ip_name_lookup(true).socket_addr_check(
        move |address, purpose| {
            let permitted = match purpose {
                SocketAddrUse::TcpBind | SocketAddrUse::UdpBind => permits(&allowed, Purpose::Bind, address),
                SocketAddrUse::TcpListen => permits(&allowed, Purpose::Listen, address),
                // Whoever can reach an address that the guest may listen on is welcome.
                SocketAddrUse::TcpAccept => true,
                SocketAddrUse::TcpConnect | SocketAddrUse::UdpSend | SocketAddrUse::UdpReceive => {
                    permits(&allowed, Purpose::Reach, address)
                }
            };
            Box::pin(std::future::ready(permitted))
        },
    );
}

pub(super) fn define(linker: &mut Linker<State<Real>>) -> Result<()> {
    define_tcp(linker)?;
    define_udp(linker)?;

    let mut lookups = Interface::wasi(linker, "sockets/ip-name-lookup")?;
    lookups.resource::<ResolveAddressStream>("resolve-address-stream", delete)?;
    lookups.function("[method]resolve-address-stream.subscribe", State::subscribe::<ResolveAddressStream>)?;
    lookups.function("resolve-addresses", |state, (network, name): (Resource<Network>, String)| {
        if !state.context.may_look_up(&state.world.allowed, &name) {
            return Ok(Err(ErrorCode::PermanentResolverFailure));
        }
        let thing = Thing::Lookup { name: label(&name) };
        answer(
            state
                .sockets()
                .resolve_addresses(network, name)
                .inspect(|lookup| state.context.open(lookup.rep(), thing)),
        )
    })
}

fn define_tcp(linker: &mut Linker<State<Real>>) -> Result<()> {
    Interface::wasi(linker, "sockets/tcp-create-socket")?.function(
        "create-tcp-socket",
        |state, (family,)| {
            if !state.context.may_open() {
                return Ok(Err(ErrorCode::NewSocketLimit));
            }
            let thing = Thing::Socket { state: SocketState::Unconnected, local: None, remote: None };
            answer(
                state
                    .sockets()
                    .create_tcp_socket(family)
                    .inspect(|socket| state.context.open(socket.rep(), thing)),
            )
        },
    )?;

    let mut tcp = Interface::wasi(linker, "sockets/tcp")?;
    tcp.resource::<TcpSocket>("tcp-socket", delete)?;
    tcp.function("[method]tcp-socket.subscribe", State::subscribe::<TcpSocket>)?;
    tcp.blocking("[method]tcp-socket.start-bind", bind_tcp)?;
    tcp.blocking("[method]tcp-socket.start-listen", listen)?;
    tcp.function(
        "[method]tcp-socket.start-connect",
        |state, (socket, network, address): (Resource<TcpSocket>, Resource<Network>, IpSocketAddress)| {
            state.context.may_use(&state.world.allowed, Purpose::Reach, address.into());
            let started = Tcp::start_connect(&mut state.sockets(), borrow(&socket), network, address);
            let thing =
                Thing::Socket { state: SocketState::Connecting, local: None, remote: Some(address.into()) };
            answer(started.inspect(|()| state.context.ledger().update(socket.rep(), thing)))
        },
    )?;
    tcp.function("[method]tcp-socket.finish-connect", |state, (socket,): (Resource<TcpSocket>,)| {
        answer(Tcp::finish_connect(&mut state.sockets(), borrow(&socket)).inspect(|(input, output)| {
            let (local, (_, remote)) = (local_address(state, &socket), known_addresses(state, &socket));
            let thing = Thing::Socket { state: SocketState::Connected, local, remote };
            state.context.ledger().update(socket.rep(), thing);
            state.context.ledger().derive_all([input.rep(), output.rep()], socket.rep());
        }))
    })?;
    tcp.function("[method]tcp-socket.accept", |state, (listener,): (Resource<TcpSocket>,)| {
        if !state.context.may_open() {
            return Ok(Err(ErrorCode::NewSocketLimit));
        }
        answer(Tcp::accept(&mut state.sockets(), borrow(&listener)).inspect(|(socket, input, output)| {
            let (listening_on, _) = known_addresses(state, &listener);
            let local =
                listening_on.filter(|on| !on.ip().is_unspecified()).or_else(|| local_address(state, socket));
            let remote = Tcp::remote_address(&mut state.sockets(), borrow(socket)).ok().map(SocketAddr::from);
            state.context.open(socket.rep(), Thing::Socket { state: SocketState::Connected, local, remote });
            state.context.ledger().derive_all([input.rep(), output.rep()], socket.rep());
            state.context.progress();
        }))
    })
}

fn local_address(state: &mut State<Real>, socket: &Resource<TcpSocket>) -> Option<SocketAddr> {
    Tcp::local_address(&mut state.sockets(), borrow(socket)).ok().map(SocketAddr::from)
}

/// The local and remote addresses in the ledger, which cost no system call.
fn known_addresses(
    state: &State<Real>,
    socket: &Resource<TcpSocket>,
) -> (Option<SocketAddr>, Option<SocketAddr>) {
    match state.context.ledger().thing(socket.rep()) {
        Some(Thing::Socket { local, remote, .. }) => (*local, *remote),
        _ => (None, None),
    }
}

async fn bind_tcp(
    state: &mut State<Real>,
    (socket, network, address): (Resource<TcpSocket>, Resource<Network>, IpSocketAddress),
) -> Result<(Answer<()>,)> {
    state.context.may_use(&state.world.allowed, Purpose::Bind, address.into());
    let bound = Tcp::start_bind(&mut state.sockets(), borrow(&socket), network, address).await;
    let thing = Thing::Socket { state: SocketState::Unconnected, local: Some(address.into()), remote: None };
    Ok((answer(bound.inspect(|()| state.context.ledger().update(socket.rep(), thing)))?,))
}

async fn listen(state: &mut State<Real>, (socket,): (Resource<TcpSocket>,)) -> Result<(Answer<()>,)> {
    let listening = answer(Tcp::start_listen(&mut state.sockets(), borrow(&socket)).await)?;
    match (listening, local_address(state, &socket)) {
        (Ok(()), local) => {
            let thing = Thing::Socket { state: SocketState::Listening, local, remote: None };
            state.context.ledger().update(socket.rep(), thing);
            state.context.settle_in();
        }
        (Err(ErrorCode::AccessDenied), Some(local)) => {
            state.context.may_use(&state.world.allowed, Purpose::Listen, SocketAddr::new(local.ip(), 0));
        }
        (Err(_), _) => {}
    }
    Ok((listening,))
}

fn define_udp(linker: &mut Linker<State<Real>>) -> Result<()> {
    Interface::wasi(linker, "sockets/udp-create-socket")?.blocking("create-udp-socket", create_udp)?;

    let mut udp = Interface::wasi(linker, "sockets/udp")?;
    udp.resource("udp-socket", |state, socket| Udp::drop(&mut state.sockets(), socket))?;
    udp.resource("incoming-datagram-stream", |state, stream| {
        HostIncomingDatagramStream::drop(&mut state.sockets(), stream)
    })?;
    udp.blocking_resource("outgoing-datagram-stream", drop_outgoing)?;
    udp.function("[method]udp-socket.subscribe", State::subscribe::<UdpSocket>)?;
    udp.function("[method]incoming-datagram-stream.subscribe", State::subscribe::<IncomingDatagramStream>)?;
    udp.function("[method]outgoing-datagram-stream.subscribe", State::subscribe::<OutgoingDatagramStream>)?;
    udp.blocking("[method]udp-socket.start-bind", bind_udp)?;
    udp.blocking("[method]udp-socket.stream", datagram_streams)?;
    udp.function("[method]incoming-datagram-stream.receive", |state, (stream, most)| {
        let datagrams = answer(state.sockets().receive(stream, most))?;
        if datagrams.as_ref().is_ok_and(|datagrams| !datagrams.is_empty()) {
            state.context.progress();
        }
        Ok(datagrams)
    })
}

async fn create_udp(
    state: &mut State<Real>,
    (family,): (IpAddressFamily,),
) -> Result<(Answer<Resource<UdpSocket>>,)> {
    if !state.context.may_open() {
        return Ok((Err(ErrorCode::NewSocketLimit),));
    }
    let socket = state.sockets().create_udp_socket(family).await;
    let thing = Thing::Socket { state: SocketState::Datagram, local: None, remote: None };
    Ok((answer(socket.inspect(|socket| state.context.open(socket.rep(), thing)))?,))
}

async fn bind_udp(
    state: &mut State<Real>,
    (socket, network, address): (Resource<UdpSocket>, Resource<Network>, IpSocketAddress),
) -> Result<(Answer<()>,)> {
    state.context.may_use(&state.world.allowed, Purpose::Bind, address.into());
    Ok((answer(Udp::start_bind(&mut state.sockets(), socket, network, address).await)?,))
}

async fn datagram_streams(
    state: &mut State<Real>,
    (socket, remote): (Resource<UdpSocket>, Option<IpSocketAddress>),
) -> Result<(Answer<(Resource<IncomingDatagramStream>, Resource<OutgoingDatagramStream>)>,)> {
    let streams = Udp::stream(&mut state.sockets(), borrow(&socket), remote).await;
    let remote = remote.map(SocketAddr::from);
    if let Some(remote) = remote {
        state.context.may_use(&state.world.allowed, Purpose::Reach, remote);
    }
    if let Ok((incoming, outgoing)) = &streams {
        let local = Udp::local_address(&mut state.sockets(), borrow(&socket)).ok().map(SocketAddr::from);
        state
            .context
            .ledger()
            .update(socket.rep(), Thing::Socket { state: SocketState::Datagram, local, remote });
        state.context.ledger().derive_all([incoming.rep(), outgoing.rep()], socket.rep());
    }
    Ok((answer(streams)?,))
}

async fn drop_outgoing(state: &mut State<Real>, stream: Resource<OutgoingDatagramStream>) -> Result<()> {
    HostOutgoingDatagramStream::drop(&mut state.sockets(), stream).await
}
