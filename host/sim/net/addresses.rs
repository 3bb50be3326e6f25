//! Which addresses are valid, and who holds them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::{Error, SocketId};

/// Linux's default range of ephemeral ports, 32768 to 60999.
const FIRST_EPHEMERAL_PORT: u16 = 32768;
const EPHEMERAL_PORTS: u16 = 28232;

/// The version of IP that a socket speaks. The two never meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    V4,
    V6,
}

impl Family {
    pub(super) fn of(ip: IpAddr) -> Self {
        if ip.is_ipv4() { Self::V4 } else { Self::V6 }
    }

    pub(super) fn localhost(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::LOCALHOST.into(),
            Self::V6 => Ipv6Addr::LOCALHOST.into(),
        }
    }

    fn wildcard(self) -> IpAddr {
        match self {
            Self::V4 => Ipv4Addr::UNSPECIFIED.into(),
            Self::V6 => Ipv6Addr::UNSPECIFIED.into(),
        }
    }

    /// The first and last of the addresses that the wildcard stands for.
    fn loopback_range(self) -> (IpAddr, IpAddr) {
        match self {
            Self::V4 => ([127, 0, 0, 0].into(), [127, 255, 255, 255].into()),
            Self::V6 => (self.localhost(), self.localhost()),
        }
    }

    /// Whether a socket of this family can name `ip`: one host, and no IPv4 address in IPv6 form.
    pub(crate) fn admits(self, ip: IpAddr) -> bool {
        match (self, ip) {
            (Self::V4, IpAddr::V4(ip)) => !ip.is_multicast() && !ip.is_broadcast(),
            (Self::V6, IpAddr::V6(ip)) => {
                ip.is_unspecified() || ip.is_loopback() || (!ip.is_multicast() && ip.to_ipv4().is_none())
            }
            _ => false,
        }
    }

    /// Whether a socket of this family can try to connect to `remote`.
    pub(crate) fn can_reach(self, remote: SocketAddr) -> bool {
        self.admits(remote.ip()) && !remote.ip().is_unspecified() && remote.port() != 0
    }
}

/// The addresses in use.
#[derive(Clone, Debug, Default)]
pub(super) struct Addresses {
    /// Every bound port. Sockets that were bound explicitly share an address until one of them listens.
    bound: BTreeSet<(u16, SocketId)>,
    /// Addresses that cannot be shared: a listener's, and one that was chosen for a connection.
    exclusive: BTreeMap<(u16, IpAddr), SocketId>,
    /// The local and remote address of each outgoing connection.
    routes: BTreeMap<(SocketAddr, SocketAddr), SocketId>,
    ephemeral_cursor: u16,
}

impl Addresses {
    /// The socket that has `address` to itself, directly or through the wildcard.
    pub(super) fn holder(&self, address: SocketAddr) -> Option<SocketId> {
        let at = |ip| self.exclusive.get(&(address.port(), ip)).copied();
        let ip = address.ip();
        // Any address but loopback is a scripted server's, which stands for another machine.
        at(ip).or_else(|| at(Family::of(ip).wildcard()).filter(|_| ip.is_loopback()))
    }

    fn check_free(&self, address: SocketAddr) -> Result<(), Error> {
        let (first, last) = Family::of(address.ip()).loopback_range();
        let mut covered = self.exclusive.range((address.port(), first)..=(address.port(), last));
        if self.holder(address).is_some() || (address.ip().is_unspecified() && covered.next().is_some()) {
            return Err(Error::AddressInUse);
        }
        Ok(())
    }

    /// Binds a socket, choosing a port in place of 0.
    pub(super) fn bind(&mut self, id: SocketId, address: SocketAddr) -> Result<SocketAddr, Error> {
        let port = if address.port() == 0 { self.ephemeral_port()? } else { address.port() };
        let address = SocketAddr::new(address.ip(), port);
        self.check_free(address)?;
        self.bound.insert((port, id));
        Ok(address)
    }

    /// Keeps every other socket from binding, or listening on, the address that this one is bound to.
    pub(super) fn reserve(&mut self, id: SocketId, address: SocketAddr) -> Result<(), Error> {
        self.check_free(address)?;
        self.exclusive.insert((address.port(), address.ip()), id);
        Ok(())
    }

    /// Claims a pair of addresses for one connection.
    pub(super) fn route(&mut self, id: SocketId, local: SocketAddr, remote: SocketAddr) -> Result<(), Error> {
        if *self.routes.entry((local, remote)).or_insert(id) == id {
            Ok(())
        } else {
            Err(Error::AddressNotAvailable)
        }
    }

    /// Gives up whatever a socket held.
    pub(super) fn release(&mut self, id: SocketId, local: Option<SocketAddr>, remote: Option<SocketAddr>) {
        let Some(local) = local else { return };
        self.bound.remove(&(local.port(), id));
        remove_if_held(&mut self.exclusive, (local.port(), local.ip()), id);
        if let Some(remote) = remote {
            remove_if_held(&mut self.routes, (local, remote), id);
        }
    }

    /// Ports go round, so the first one tried is nearly always free.
    fn ephemeral_port(&mut self) -> Result<u16, Error> {
        for _ in 0..EPHEMERAL_PORTS {
            let port = FIRST_EPHEMERAL_PORT + self.ephemeral_cursor;
            self.ephemeral_cursor = (self.ephemeral_cursor + 1) % EPHEMERAL_PORTS;
            if self.bound.range((port, SocketId::MIN)..=(port, SocketId::MAX)).next().is_none() {
                return Ok(port);
            }
        }
        Err(Error::AddressInUse)
    }
}

fn remove_if_held<K: Ord>(holders: &mut BTreeMap<K, SocketId>, key: K, id: SocketId) {
    if holders.get(&key) == Some(&id) {
        holders.remove(&key);
    }
}
