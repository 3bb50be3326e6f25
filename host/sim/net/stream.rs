//! Established connections: reading, writing, half-closing and resets.

use std::collections::VecDeque;
use std::io::Read;
use std::mem;
use std::net::Shutdown;

use super::{Error, Network, SocketId, State};

/// How many unread bytes one direction of a connection holds before its writer has to wait.
pub(super) const BUFFER_BYTES: usize = 256 * 1024;

/// One side of a connection.
#[derive(Clone, Debug)]
pub(super) struct Stream {
    /// The other side, which may be gone.
    pub(super) far: SocketId,
    unread: VecDeque<u8>,
    /// Counted on this side so that it outlives the far one.
    bytes_read_by_far: u64,
    read_shut: bool,
    fin_sent: bool,
    fin_received: bool,
    reset: bool,
    /// Linux reports a reset once, to whichever call comes first.
    reset_unreported: bool,
}

impl Stream {
    pub(super) fn to(far: SocketId) -> Self {
        Self {
            far,
            unread: VecDeque::new(),
            bytes_read_by_far: 0,
            read_shut: false,
            fin_sent: false,
            fin_received: false,
            reset: false,
            reset_unreported: false,
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.reset || (self.fin_sent && self.fin_received)
    }

    pub(super) fn has_unread_data(&self) -> bool {
        !self.unread.is_empty()
    }

    fn is_readable(&self) -> bool {
        self.has_unread_data() || self.fin_received || self.reset || self.read_shut
    }

    fn is_closed_to_writes(&self) -> bool {
        self.fin_sent || self.reset
    }

    fn report_reset(&mut self) -> Result<(), Error> {
        if mem::take(&mut self.reset_unreported) { Err(Error::Reset) } else { Ok(()) }
    }
}

impl Network {
    /// Reads what has arrived, even after a reset. `Ok(0)` is the end of the stream, or an empty buffer.
    pub(crate) fn read(&mut self, id: SocketId, buffer: &mut [u8]) -> Result<usize, Error> {
        let stream = self.stream_mut(id)?;
        if buffer.is_empty() {
            return Ok(0);
        }
        if !stream.has_unread_data() {
            stream.report_reset()?;
            return if stream.is_readable() { Ok(0) } else { Err(Error::WouldBlock) };
        }

        let (far, was_full) = (stream.far, stream.unread.len() == BUFFER_BYTES);
        let count = buffer.len().min(stream.unread.len());
        stream.unread.read_exact(&mut buffer[..count]).expect("no more is asked for than is there");
        if let Ok(far) = self.stream_mut(far) {
            far.bytes_read_by_far += count as u64;
        }
        if was_full {
            self.wake(far);
        }
        Ok(count)
    }

    /// Writes as much as fits. The first write to a far side that is gone succeeds, and brings a reset.
    pub(crate) fn write(&mut self, id: SocketId, bytes: &[u8]) -> Result<usize, Error> {
        let count = bytes.len().min(self.capacity(id));
        let stream = self.stream_mut(id)?;
        stream.report_reset()?;
        if stream.is_closed_to_writes() {
            return Err(Error::BrokenPipe);
        }
        if count == 0 {
            return if bytes.is_empty() { Ok(0) } else { Err(Error::WouldBlock) };
        }

        let far = stream.far;
        match self.stream_mut(far) {
            // Linux takes data after a shutdown for reading, unless the socket is shut for writing too.
            Ok(receiver) if !(receiver.read_shut && receiver.fin_sent) => {
                receiver.unread.extend(&bytes[..count]);
                self.wake(far);
            }
            _ => {
                self.reset(far);
                self.reset(id);
            }
        }
        Ok(count)
    }

    /// Ends one or both directions of a connection.
    pub(crate) fn shutdown(&mut self, id: SocketId, how: Shutdown) -> Result<(), Error> {
        let stream = self.stream_mut(id)?;
        if stream.is_over() {
            return Err(Error::InvalidState);
        }
        stream.read_shut |= how != Shutdown::Write;
        if how != Shutdown::Read && !mem::replace(&mut stream.fin_sent, true) {
            let far = stream.far;
            match self.stream_mut(far) {
                Ok(receiver) => receiver.fin_received = true,
                Err(_) => self.reset(id),
            }
            self.wake(far);
        }
        Ok(())
    }

    /// Whether [`Self::read`] would return anything but [`Error::WouldBlock`].
    pub(crate) fn is_readable(&self, id: SocketId) -> bool {
        self.stream(id).map_or(true, Stream::is_readable)
    }

    /// Whether [`Self::write`] would return anything but [`Error::WouldBlock`].
    pub(crate) fn is_writable(&self, id: SocketId) -> bool {
        self.capacity(id) > 0
    }

    /// The most that one write can take. It is 0 only when a write would block, not when it would fail.
    pub(crate) fn capacity(&self, id: SocketId) -> usize {
        let open = self.stream(id).ok().filter(|stream| !stream.is_closed_to_writes());
        let receiver = open.and_then(|stream| self.stream(stream.far).ok());
        BUFFER_BYTES - receiver.map_or(0, |receiver| receiver.unread.len())
    }

    /// How many of the bytes written to this socket the far side has read, whether or not it is still there.
    pub(crate) fn bytes_read_by_peer(&self, id: SocketId) -> u64 {
        self.stream(id).map_or(0, |stream| stream.bytes_read_by_far)
    }

    /// Delivers a reset to a socket.
    pub(super) fn reset(&mut self, id: SocketId) {
        if let Ok(stream) = self.stream_mut(id)
            && !stream.is_over()
        {
            stream.reset = true;
            // After a FIN, reads see only the end of the stream and writes a broken pipe.
            stream.reset_unreported = !stream.fin_received;
            self.wake(id);
        }
    }

    pub(super) fn stream(&self, id: SocketId) -> Result<&Stream, Error> {
        match &self.socket(id)?.state {
            State::Connected(stream) => Ok(stream),
            _ => Err(Error::InvalidState),
        }
    }

    fn stream_mut(&mut self, id: SocketId) -> Result<&mut Stream, Error> {
        match &mut self.socket_mut(id)?.state {
            State::Connected(stream) => Ok(stream),
            _ => Err(Error::InvalidState),
        }
    }
}
