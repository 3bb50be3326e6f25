use std::net::{Shutdown, SocketAddr};

use super::stream::BUFFER_BYTES;
use super::{Error, Family, MAX_SOCKETS, Network, Owner, SocketId};

const CLIENT: Owner = Owner(0);
const SERVER: Owner = Owner(1);

impl Network {
    fn bound(&mut self, address: &str) -> Result<SocketId, Error> {
        let address: SocketAddr = address.parse().unwrap();
        let id = self.open(SERVER, Family::of(address.ip()))?;
        self.bind(id, address).map(|()| id)
    }

    fn listening(&mut self, address: &str) -> SocketId {
        let id = self.bound(address).unwrap();
        self.listen(id, 1).unwrap();
        id
    }

    fn calling(&mut self, address: &str) -> SocketId {
        let address: SocketAddr = address.parse().unwrap();
        let id = self.open(CLIENT, Family::of(address.ip())).unwrap();
        self.connect(id, address).unwrap();
        id
    }

    fn all_woken(&mut self) -> Vec<Owner> {
        std::iter::from_fn(|| self.next_woken()).collect()
    }
}

fn connected_pair() -> (Network, SocketId, SocketId) {
    let mut net = Network::default();
    let listener = net.listening("127.0.0.1:80");
    let client = net.calling("127.0.0.1:80");
    let server = net.accept(listener).unwrap();
    net.all_woken();
    (net, client, server)
}

#[test]
fn an_address_is_shared_until_someone_listens() {
    let mut net = Network::default();
    let (first, second) = (net.bound("127.0.0.1:80").unwrap(), net.bound("127.0.0.1:80").unwrap());
    assert_eq!(net.listen(first, 1), Ok(()));
    assert_eq!(net.listen(second, 1), Err(Error::AddressInUse));
    assert_eq!(net.bound("127.0.0.1:80"), Err(Error::AddressInUse));
    assert_eq!(net.bound("0.0.0.0:80"), Err(Error::AddressInUse));
    assert!(net.bound("127.0.0.2:80").is_ok() && net.bound("[::]:80").is_ok());
    net.close(first);
    assert_eq!(net.listen(second, 1), Ok(()));
}

#[test]
fn bad_addresses_are_refused() {
    let mut net = Network::default();
    assert_eq!(net.bound("10.0.0.5:80"), Err(Error::AddressNotAvailable));
    assert_eq!(net.bound("224.0.0.1:80"), Err(Error::InvalidArgument));
    assert_eq!(net.bound("[::ffff:127.0.0.1]:80"), Err(Error::InvalidArgument));
    let id = net.open(CLIENT, Family::V4).unwrap();
    for address in ["0.0.0.0:80", "127.0.0.1:0", "[::1]:80"] {
        assert_eq!(net.connect(id, address.parse().unwrap()), Err(Error::InvalidArgument));
    }
    assert_eq!(net.listen(id, 1), Err(Error::InvalidState));
}

#[test]
fn the_wildcard_covers_loopback_of_its_own_family() {
    let mut net = Network::default();
    let listener = net.listening("0.0.0.0:80");
    let elsewhere = net.listen_anywhere(Owner(2), "10.0.0.5:80".parse().unwrap()).unwrap();
    for address in ["[::1]:80", "10.0.0.6:80", "127.0.0.1:81"] {
        let id = net.calling(address);
        assert_eq!(net.connected(id), Err(Error::Refused));
    }
    net.calling("10.0.0.5:80");
    assert!(net.is_acceptable(elsewhere) && !net.is_acceptable(listener));

    let client = net.calling("127.0.0.9:80");
    let server = net.accept(listener).unwrap();
    assert_eq!(net.local_address(server), Ok("127.0.0.9:80".parse().unwrap()));
    assert_eq!(net.peer_address(server), net.local_address(client));
    assert_eq!(net.bound(&net.local_address(client).unwrap().to_string()), Err(Error::AddressInUse));
}

#[test]
fn a_pair_of_addresses_carries_one_connection() {
    let mut net = Network::default();
    net.listening("127.0.0.1:80");
    for expected in [Ok(()), Err(Error::AddressNotAvailable)] {
        let id = net.bound("127.0.0.1:90").unwrap();
        net.connect(id, "127.0.0.1:80".parse().unwrap()).unwrap();
        assert_eq!(net.connected(id), expected);
    }
    let own = net.bound("127.0.0.1:91").unwrap();
    net.connect(own, "127.0.0.1:91".parse().unwrap()).unwrap();
    assert_eq!((net.write(own, b"hi"), net.read(own, &mut [0; 4])), (Ok(2), Ok(2)));
}

#[test]
fn a_full_backlog_holds_callers_and_a_closed_listener_turns_them_away() {
    let mut net = Network::default();
    let listener = net.listening("127.0.0.1:80");
    let callers = [(); 5].map(|()| net.calling("127.0.0.1:80"));
    assert_eq!(callers.map(|id| net.connected(id).is_ok()), [true, true, false, false, false]);

    net.close(callers[2]);
    net.all_woken();
    net.accept(listener).unwrap();
    assert_eq!((net.connected(callers[3]), net.connected(callers[4])), (Ok(()), Err(Error::WouldBlock)));
    assert!(net.all_woken().contains(&CLIENT));

    net.close(listener);
    assert_eq!(net.read(callers[0], &mut [0]), Err(Error::WouldBlock));
    assert_eq!(net.read(callers[1], &mut [0]), Err(Error::Reset));
    assert_eq!(net.connected(callers[4]), Err(Error::Refused));
}

#[test]
fn a_full_buffer_holds_the_writer_until_the_reader_reads() {
    let (mut net, client, server) = connected_pair();
    assert_eq!(net.write(client, &vec![7; BUFFER_BYTES + 1]), Ok(BUFFER_BYTES));
    assert_eq!((net.write(client, b"x"), net.is_writable(client)), (Err(Error::WouldBlock), false));
    assert_eq!(net.all_woken(), [SERVER]);
    assert_eq!(net.read(server, &mut [0; 10]), Ok(10));
    assert_eq!((net.capacity(client), net.all_woken()), (10, vec![CLIENT]));
}

#[test]
fn a_kill_closes_everything_and_what_was_read_is_remembered() {
    let (mut net, client, server) = connected_pair();
    let unaccepted = net.calling("127.0.0.1:80");
    net.write(client, b"hello").unwrap();
    net.read(server, &mut [0; 2]).unwrap();
    net.close_all(SERVER);
    assert_eq!((net.read(client, &mut [0]), net.write(client, b"x")), (Ok(0), Err(Error::BrokenPipe)));
    assert_eq!(net.read(unaccepted, &mut [0]), Err(Error::Reset));
    assert_eq!(net.bytes_read_by_peer(client), 2);
    assert_eq!(net.read(server, &mut [0]), Err(Error::InvalidState));
}

#[test]
fn a_power_loss_is_noticed_only_by_sending() {
    let (mut net, client, _) = connected_pair();
    let unaccepted = net.calling("127.0.0.1:80");
    net.vanish(SERVER);
    net.listening("127.0.0.1:80");
    assert!(!net.is_readable(client) && !net.is_readable(unaccepted));
    assert_eq!(net.write(client, b"x"), Ok(1));
    assert_eq!(net.shutdown(unaccepted, Shutdown::Write), Ok(()));
    assert_eq!([client, unaccepted].map(|id| net.read(id, &mut [0])), [Err(Error::Reset); 2]);
}

#[test]
fn sockets_are_bounded_and_their_ports_come_back() {
    let mut net = Network::default();
    // More rounds than there are ephemeral ports for.
    for _ in 0..8 {
        assert_eq!(std::iter::from_fn(|| net.bound("127.0.0.1:0").ok()).count(), MAX_SOCKETS);
        assert_eq!(net.open(CLIENT, Family::V4), Err(Error::TooManySockets));
        net.close_all(SERVER);
    }
}

/// Plays random calls on both sides of a real loopback connection and of a simulated one.
#[cfg(target_os = "linux")]
#[test]
fn connections_behave_as_the_kernels_do() {
    use std::io::{self, ErrorKind, Read, Write};
    use std::net::{TcpListener, TcpStream};

    use rand_core::{Rng, SeedableRng};
    use rand_pcg::Pcg32;

    fn kind<T>(result: io::Result<T>) -> Result<T, ErrorKind> {
        result.map_err(|error| error.kind())
    }

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let play = |seed| {
        let mut random = Pcg32::seed_from_u64(seed);
        let (mut net, client, server) = connected_pair();
        let mut streams =
            [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0].map(
                |stream| stream.set_nonblocking(true).and(stream.set_nodelay(true)).map(|()| stream).ok(),
            );
        let mut calls = Vec::new();
        for _ in 0..12 {
            let (side, call) = (random.next_u32() as usize % 2, random.next_u32() % 13);
            let (id, Some(stream)) = ([client, server][side], &mut streams[side]) else { continue };
            calls.push((side, call));
            let agree = match call {
                0..4 => kind(stream.write(b"abc")) == kind(net.write(id, b"abc").map_err(Into::into)),
                4..8 => kind(stream.read(&mut [0; 4])) == kind(net.read(id, &mut [0; 4]).map_err(Into::into)),
                8 => stream.peer_addr().is_ok() == net.peer_address(id).is_ok(),
                9 | 10 => {
                    let how = if call == 9 { Shutdown::Read } else { Shutdown::Write };
                    stream.shutdown(how).is_ok() == net.shutdown(id, how).is_ok()
                }
                11 => {
                    _ = stream.shutdown(Shutdown::Both);
                    streams[side] = None;
                    net.close(id);
                    true
                }
                _ => {
                    let stream = streams[side].take().unwrap();
                    tokio::net::TcpSocket::from_std_stream(stream).set_zero_linger().unwrap();
                    net.abort(id);
                    true
                }
            };
            if !agree {
                return Err(calls);
            }
        }
        Ok(())
    };
    for seed in 0..500 {
        // A busy kernel may deliver a packet after the call that sent it, but not every time.
        assert_eq!(play(seed).or_else(|_| play(seed)).or_else(|_| play(seed)), Ok(()), "seed {seed}");
    }
}
