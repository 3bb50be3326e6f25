//! Simulated TCP: one machine's loopback interface, as plain data.
//!
//! Nothing here blocks or takes time. Calls succeed and fail as they do on Linux under `wasmtime-wasi`, which
//! binds with `SO_REUSEADDR`, keeps IPv6 sockets to IPv6, and shuts a connection down before it closes it.

mod addresses;
mod handshake;
mod stream;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Shutdown, SocketAddr};

use self::addresses::Addresses;
pub(crate) use self::addresses::Family;
use self::handshake::Listener;
use self::stream::Stream;
use crate::peer::Tag;

/// No socket is opened while the network holds this many, unaccepted connections included.
const MAX_SOCKETS: usize = 4096;

/// The guest or scripted peer that a socket belongs to. The scheduler chooses the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Owner(pub(crate) usize);

/// A socket. Ids are never reused, so one that outlives its socket cannot reach another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SocketId(u64);

impl SocketId {
    const MIN: Self = Self(u64::MIN);
    const MAX: Self = Self(u64::MAX);
}

/// Why a call failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error("the socket is not ready")]
    WouldBlock,
    /// `ENOTCONN`, a call that the socket's state does not allow, or a socket that is gone.
    #[error("the socket is in the wrong state")]
    InvalidState,
    #[error("the address is not valid for this socket")]
    InvalidArgument,
    #[error("the address is in use")]
    AddressInUse,
    /// `EADDRNOTAVAIL`.
    #[error("the address is not available")]
    AddressNotAvailable,
    #[error("the connection was refused")]
    Refused,
    #[error("the connection was reset")]
    Reset,
    #[error("the connection is closed to writes")]
    BrokenPipe,
    #[error("the simulated network holds {MAX_SOCKETS} sockets already")]
    TooManySockets,
}

/// Every socket of one execution. An empty network owns no memory.
#[derive(Clone, Debug, Default)]
pub(crate) struct Network {
    sockets: BTreeMap<SocketId, Socket>,
    by_owner: BTreeSet<(Owner, SocketId)>,
    addresses: Addresses,
    woken: BTreeSet<Owner>,
    /// The tags of each scripted peer's sockets that woke it.
    stirred: BTreeMap<Owner, BTreeSet<Tag>>,
    next_id: u64,
}

#[derive(Clone, Debug)]
struct Socket {
    owner: Owner,
    family: Family,
    local: Option<SocketAddr>,
    remote: Option<SocketAddr>,
    state: State,
    tag: Option<Tag>,
}

#[derive(Clone, Debug)]
enum State {
    Fresh,
    Listening(Listener),
    /// Waiting for room in this listener's backlog.
    Connecting(SocketId),
    Connected(Stream),
    /// It could not connect, and is of no further use.
    Failed(Error),
}

impl Network {
    /// Makes a socket that is neither bound nor connected.
    pub(crate) fn open(&mut self, owner: Owner, family: Family) -> Result<SocketId, Error> {
        if self.sockets.len() >= MAX_SOCKETS {
            return Err(Error::TooManySockets);
        }
        Ok(self.insert(Socket { owner, family, local: None, remote: None, state: State::Fresh, tag: None }))
    }

    /// The address that a socket is bound to.
    pub(crate) fn local_address(&self, id: SocketId) -> Result<SocketAddr, Error> {
        match self.socket(id)? {
            Socket { state: State::Failed(error), .. } => Err(*error),
            socket => socket.local.ok_or(Error::InvalidState),
        }
    }

    /// The address of the far side. A connection forgets it once reset, or shut down by both sides.
    pub(crate) fn peer_address(&self, id: SocketId) -> Result<SocketAddr, Error> {
        match self.socket(id)? {
            Socket { state: State::Connected(stream), remote: Some(remote), .. } if !stream.is_over() => {
                Ok(*remote)
            }
            Socket { state: State::Failed(error), .. } => Err(*error),
            _ => Err(Error::InvalidState),
        }
    }

    /// Closes a socket. The far side reads to the end of the stream, and is then reset if data was left
    /// unread. A listener resets the connections that it had not accepted.
    pub(crate) fn close(&mut self, id: SocketId) {
        // This fails only for a socket that has no open connection to end.
        _ = self.shutdown(id, Shutdown::Write);
        let unread = self.stream(id).is_ok_and(Stream::has_unread_data);
        self.remove(id, if unread { Parting::Reset } else { Parting::Orderly });
    }

    /// Closes a socket and resets the far side.
    pub(crate) fn abort(&mut self, id: SocketId) {
        self.remove(id, Parting::Reset);
    }

    /// Stands in for dropping a guest's store, which closes each socket in turn.
    #[cfg(test)]
    pub(crate) fn close_all(&mut self, owner: Owner) {
        // Oldest first, so that a listener resets its unaccepted connections before they are reached.
        while let Some(id) = self.oldest_of(owner) {
            self.close(id);
        }
    }

    /// Forgets all of an owner's sockets, as a power loss does. Each far side is reset when it next sends.
    pub(crate) fn vanish(&mut self, owner: Owner) {
        while let Some(id) = self.oldest_of(owner) {
            self.remove(id, Parting::Silent);
        }
    }

    /// Whether [`Self::next_woken`] has an owner to give.
    pub(crate) fn has_woken(&self) -> bool {
        !self.woken.is_empty()
    }

    /// Takes the lowest owner that has a socket which may have become ready since it was last taken.
    pub(crate) fn next_woken(&mut self) -> Option<Owner> {
        self.woken.pop_first()
    }

    fn socket(&self, id: SocketId) -> Result<&Socket, Error> {
        self.sockets.get(&id).ok_or(Error::InvalidState)
    }

    fn socket_mut(&mut self, id: SocketId) -> Result<&mut Socket, Error> {
        self.sockets.get_mut(&id).ok_or(Error::InvalidState)
    }

    fn oldest_of(&self, owner: Owner) -> Option<SocketId> {
        self.by_owner.range((owner, SocketId::MIN)..=(owner, SocketId::MAX)).next().map(|&(_, id)| id)
    }

    fn wake(&mut self, id: SocketId) {
        let Some(&Socket { owner, tag, .. }) = self.sockets.get(&id) else { return };
        self.woken.insert(owner);
        if let Some(tag) = tag {
            self.stirred.entry(owner).or_default().insert(tag);
        }
    }

    fn insert(&mut self, socket: Socket) -> SocketId {
        let id = SocketId(self.next_id);
        self.next_id += 1;
        self.by_owner.insert((socket.owner, id));
        self.sockets.insert(id, socket);
        id
    }

    fn remove(&mut self, id: SocketId, parting: Parting) {
        let Some(socket) = self.sockets.remove(&id) else { return };
        self.by_owner.remove(&(socket.owner, id));
        self.addresses.release(id, socket.local, socket.remote);
        match socket.state {
            State::Fresh | State::Failed(_) => {}
            State::Listening(listener) => self.dismiss(listener, parting),
            State::Connecting(listener) => self.stop_waiting(id, listener),
            State::Connected(stream) if parting == Parting::Reset => self.reset(stream.far),
            // A far side that is stuck behind a full buffer can now write, and so learn what happened.
            State::Connected(stream) => self.wake(stream.far),
        }
    }
}

/// What others are told when a socket goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Parting {
    Orderly,
    Reset,
    Silent,
}
