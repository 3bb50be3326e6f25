//! The simulated network as scripted peers use it.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;

use super::{Error, Family, Network, Owner, SocketId};
use crate::peer::{Tag, Transport};

impl Network {
    /// The network as one scripted peer sees it. The peer is woken through [`Self::next_woken`].
    pub(crate) fn transport(
        &mut self,
        owner: Owner,
    ) -> impl Transport<Listener = SocketId, Stream = SocketId> {
        Simulated { network: self, owner }
    }
}

struct Simulated<'a> {
    network: &'a mut Network,
    owner: Owner,
}

impl Transport for Simulated<'_> {
    type Listener = SocketId;
    type Stream = SocketId;

    fn accept(&mut self, listener: &SocketId) -> io::Result<SocketId> {
        Ok(self.network.accept(*listener)?)
    }

    fn connect(&mut self, address: SocketAddr) -> io::Result<SocketId> {
        let id = self.network.open(self.owner, Family::of(address.ip()))?;
        self.network.connect(id, address).inspect_err(|_| self.network.close(id))?;
        Ok(id)
    }

    fn connected(&mut self, stream: &mut SocketId) -> io::Result<()> {
        Ok(self.network.connected(*stream)?)
    }

    fn read(&mut self, stream: &mut SocketId, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.network.read(*stream, buffer)?)
    }

    fn write(&mut self, stream: &mut SocketId, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.network.write(*stream, bytes)?)
    }

    fn close(&mut self, stream: SocketId) {
        self.network.close(stream);
    }

    fn reset(&mut self, stream: SocketId) {
        self.network.abort(stream);
    }

    fn bytes_read_by_peer(&self, stream: &SocketId) -> Option<u64> {
        Some(self.network.bytes_read_by_peer(*stream))
    }

    fn tag(&mut self, stream: &SocketId, tag: Tag) {
        if let Ok(socket) = self.network.socket_mut(*stream) {
            socket.tag = Some(tag);
        }
    }

    fn take_stirred(&mut self) -> Option<BTreeSet<Tag>> {
        Some(self.network.stirred.remove(&self.owner).unwrap_or_default())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::WouldBlock => io::ErrorKind::WouldBlock.into(),
            Error::Refused => io::ErrorKind::ConnectionRefused.into(),
            Error::Reset => io::ErrorKind::ConnectionReset.into(),
            Error::BrokenPipe => io::ErrorKind::BrokenPipe.into(),
            // Peers only quote the rest.
            _ => Self::other(error),
        }
    }
}
