//! An event loop that means to end once it has nothing to wait for, but forgets three things.

use examples::process;
use examples::signals::{Listener, Signal};
use wasip2::clocks::monotonic_clock::subscribe_duration;
use wasip2::io::poll::{Pollable, poll};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp::TcpSocket;
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

const MINUTE: u64 = 60_000_000_000;

fn start_metrics() -> Pollable {
    subscribe_duration(MINUTE)
}

fn start_cache_sweeper() -> Pollable {
    subscribe_duration(5 * MINUTE)
}

fn open_admin_port() -> Result<TcpSocket, ErrorCode> {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4)?;
    let address = IpSocketAddress::Ipv4(Ipv4SocketAddress { address: (127, 0, 0, 1), port: 0 });
    socket.start_bind(&instance_network(), address)?;
    socket.finish_bind()?;
    socket.start_listen()?;
    socket.finish_listen()?;
    Ok(socket)
}

fn main() -> Result<(), ErrorCode> {
    let stop = Listener::new(&[Signal::Terminate, Signal::Interrupt]);
    let admin = open_admin_port()?;
    let pending = [start_metrics(), start_cache_sweeper(), admin.subscribe()];
    process::ready();

    stop.subscribe().block();
    stop.next();
    println!("stopping once nothing is pending");
    poll(&pending.each_ref());
    Ok(())
}
