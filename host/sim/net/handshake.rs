//! How connections come about: bind, listen, connect and accept.

use std::collections::{BTreeSet, VecDeque};
use std::net::SocketAddr;

use super::{Error, Family, Network, Owner, Parting, Socket, SocketId, State, Stream};

/// Linux's default `somaxconn`.
const MAX_BACKLOG: usize = 4096;

/// The backlog of a scripted server, which is what the standard library gives a real one.
const SERVER_BACKLOG: usize = 128;

#[derive(Clone, Debug, Default)]
pub(super) struct Listener {
    backlog: usize,
    /// This side of each connection that is established but not accepted.
    unaccepted: VecDeque<SocketId>,
    /// Sockets whose attempt to connect found the backlog full.
    waiting: BTreeSet<SocketId>,
}

impl Listener {
    fn next_to_admit(&mut self) -> Option<SocketId> {
        // Linux admits one more than it was asked to.
        if self.unaccepted.len() > self.backlog { None } else { self.waiting.pop_first() }
    }
}

impl Network {
    /// Binds a socket to a loopback address or the wildcard. Port 0 asks for any free port.
    pub(crate) fn bind(&mut self, id: SocketId, address: SocketAddr) -> Result<(), Error> {
        let Socket { state: State::Fresh, local: None, family, .. } = self.socket(id)? else {
            return Err(Error::InvalidState);
        };
        if !family.admits(address.ip()) {
            return Err(Error::InvalidArgument);
        }
        if !address.ip().is_loopback() && !address.ip().is_unspecified() {
            return Err(Error::AddressNotAvailable);
        }
        self.assign(id, address).map(drop)
    }

    /// Makes a bound socket listen, or changes the backlog of one that does.
    pub(crate) fn listen(&mut self, id: SocketId, backlog: usize) -> Result<(), Error> {
        if let Socket { state: State::Fresh, local: Some(local), .. } = *self.socket(id)? {
            self.addresses.reserve(id, local)?;
            self.socket_mut(id)?.state = State::Listening(Listener::default());
        }
        self.listener_mut(id)?.backlog = backlog.min(MAX_BACKLOG);
        self.admit_waiting(id)
    }

    /// Opens the listener of a scripted server. Unlike a guest's, it may have any address.
    pub(crate) fn listen_anywhere(&mut self, owner: Owner, address: SocketAddr) -> Result<SocketId, Error> {
        let id = self.open(owner, Family::of(address.ip()))?;
        let listening = self.assign(id, address).and_then(|_| self.listen(id, SERVER_BACKLOG));
        listening.map(|()| id).inspect_err(|_| self.close(id))
    }

    /// Starts to connect. Only a bad argument or state fails here; [`Self::connected`] tells how it went.
    pub(crate) fn connect(&mut self, id: SocketId, remote: SocketAddr) -> Result<(), Error> {
        let Socket { state: State::Fresh, family, .. } = self.socket(id)? else {
            return Err(Error::InvalidState);
        };
        if !family.can_reach(remote) {
            return Err(Error::InvalidArgument);
        }
        // The scope and flow of an IPv6 address mean nothing on loopback.
        if let Err(error) = self.dial(id, SocketAddr::new(remote.ip(), remote.port())) {
            self.fail(id, error);
        }
        Ok(())
    }

    /// Whether [`Self::connect`] succeeded: [`Error::WouldBlock`] while the listener's backlog is full.
    pub(crate) fn connected(&self, id: SocketId) -> Result<(), Error> {
        match self.socket(id)?.state {
            State::Connected(_) => Ok(()),
            State::Connecting(_) => Err(Error::WouldBlock),
            State::Failed(error) => Err(error),
            State::Fresh | State::Listening(_) => Err(Error::InvalidState),
        }
    }

    /// Takes a listener's oldest connection, even one that has been reset since.
    pub(crate) fn accept(&mut self, id: SocketId) -> Result<SocketId, Error> {
        let accepted = self.listener_mut(id)?.unaccepted.pop_front().ok_or(Error::WouldBlock)?;
        self.admit_waiting(id)?;
        Ok(accepted)
    }

    /// Whether [`Self::accept`] would return anything but [`Error::WouldBlock`].
    pub(crate) fn is_acceptable(&self, id: SocketId) -> bool {
        match self.socket(id) {
            Ok(Socket { state: State::Listening(listener), .. }) => !listener.unaccepted.is_empty(),
            _ => true,
        }
    }

    /// Turns away everyone whom a departed listener had not accepted.
    pub(super) fn dismiss(&mut self, listener: Listener, parting: Parting) {
        for id in listener.unaccepted {
            self.remove(id, if parting == Parting::Silent { Parting::Silent } else { Parting::Reset });
        }
        for id in listener.waiting {
            self.fail(id, Error::Refused);
        }
    }

    pub(super) fn stop_waiting(&mut self, id: SocketId, listener: SocketId) {
        if let Ok(listener) = self.listener_mut(listener) {
            listener.waiting.remove(&id);
        }
    }

    fn listener_mut(&mut self, id: SocketId) -> Result<&mut Listener, Error> {
        match &mut self.socket_mut(id)?.state {
            State::Listening(listener) => Ok(listener),
            _ => Err(Error::InvalidState),
        }
    }

    fn assign(&mut self, id: SocketId, address: SocketAddr) -> Result<SocketAddr, Error> {
        let local = self.addresses.bind(id, address)?;
        self.socket_mut(id)?.local = Some(local);
        Ok(local)
    }

    fn dial(&mut self, id: SocketId, remote: SocketAddr) -> Result<(), Error> {
        let Socket { local: bound, family, .. } = *self.socket(id)?;
        let local = match bound {
            Some(bound) if bound.ip().is_unspecified() => SocketAddr::new(family.localhost(), bound.port()),
            Some(bound) => bound,
            None => {
                let chosen = self.assign(id, SocketAddr::new(family.localhost(), 0))?;
                self.addresses.reserve(id, chosen)?;
                chosen
            }
        };
        self.addresses.route(id, local, remote)?;
        let socket = self.socket_mut(id)?;
        (socket.local, socket.remote) = (Some(local), Some(remote));

        if bound.is_some() && local == remote {
            // TCP's simultaneous open: the socket is its own far side.
            socket.state = State::Connected(Stream::to(id));
            return Ok(());
        }
        let listener = self.addresses.holder(remote).ok_or(Error::Refused)?;
        self.listener_mut(listener).map_err(|_| Error::Refused)?.waiting.insert(id);
        self.socket_mut(id)?.state = State::Connecting(listener);
        self.admit_waiting(listener)
    }

    fn admit_waiting(&mut self, listener: SocketId) -> Result<(), Error> {
        let owner = self.socket(listener)?.owner;
        while let Some(caller) = self.listener_mut(listener)?.next_to_admit() {
            let Socket { family, local, remote, .. } = *self.socket(caller)?;
            let state = State::Connected(Stream::to(caller));
            let callee =
                self.insert(Socket { owner, family, local: remote, remote: local, state, tag: None });
            self.socket_mut(caller)?.state = State::Connected(Stream::to(callee));
            self.listener_mut(listener)?.unaccepted.push_back(callee);
            self.wake(caller);
            self.wake(listener);
        }
        Ok(())
    }

    fn fail(&mut self, id: SocketId, error: Error) {
        if let Some(socket) = self.sockets.get_mut(&id) {
            socket.state = State::Failed(error);
            self.addresses.release(id, socket.local.take(), socket.remote.take());
            self.wake(id);
        }
    }
}
