//! A stream with its buffers, as both clients and servers use it.

use std::io::{self, ErrorKind};
use std::task::{Poll, ready};

use super::Transport;
use super::reader::{Malformed, Reader};

const READ_BYTES: usize = 4096;

/// The most that may arrive between two messages, to be read as the start of the second.
const MAX_UNASKED_BYTES: usize = 64 * 1024;

/// Why no whole message will come.
#[derive(Debug)]
pub(super) enum Broken {
    Closed,
    Io(io::Error),
    Malformed(Malformed),
}

#[derive(Debug)]
pub(super) struct Connection<S> {
    pub(super) stream: S,
    /// How many bytes have ever been written.
    pub(super) written: u64,
    /// What has been read but is not part of a message yet.
    inbox: Vec<u8>,
    outbox: Vec<u8>,
    /// How much of the outbox has been written.
    flushed: usize,
    /// A reset is reported only once, and it may be a write that hears of it.
    write_was_reset: bool,
    ended: bool,
}

impl<S> Connection<S> {
    pub(super) fn new(stream: S) -> Self {
        Self {
            stream,
            written: 0,
            inbox: Vec::new(),
            outbox: Vec::new(),
            flushed: 0,
            write_was_reset: false,
            ended: false,
        }
    }

    /// Sets what [`Self::flush`] writes.
    pub(super) fn queue(&mut self, message: Vec<u8>) {
        (self.outbox, self.flushed) = (message, 0);
    }

    pub(super) fn is_flushed(&self) -> bool {
        self.flushed == self.outbox.len()
    }

    /// Whether both directions are open and nothing is left to write.
    pub(super) fn is_reusable(&self) -> bool {
        self.is_flushed() && !self.ended
    }

    /// How many bytes have arrived of the message that `reader` is reading.
    pub(super) fn arrived(&self, reader: &Reader) -> u64 {
        reader.consumed + self.inbox.len() as u64
    }

    /// Writes what is queued.
    pub(super) fn flush(&mut self, transport: &mut impl Transport<Stream = S>) -> Poll<io::Result<()>> {
        while !self.is_flushed() {
            let count = ready!(attempt(transport.write(&mut self.stream, &self.outbox[self.flushed..])))
                .inspect_err(|error| self.write_was_reset |= error.kind() == ErrorKind::ConnectionReset)?;
            if count == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            self.flushed += count;
            self.written += count as u64;
        }
        Poll::Ready(Ok(()))
    }

    /// Reads until `reader` has a whole message. Its size limits bound the loop.
    pub(super) fn receive(
        &mut self,
        reader: &mut Reader,
        transport: &mut impl Transport<Stream = S>,
    ) -> Poll<Result<(), Broken>> {
        while !reader.feed(&mut self.inbox).map_err(Broken::Malformed)? {
            if self.ended {
                // A connection that merely closes has not sent an empty message.
                let whole = reader.ends_at_close() && reader.consumed > 0;
                return Poll::Ready(if whole { Ok(()) } else { Err(Broken::Closed) });
            }
            ready!(self.fill(transport)).map_err(Broken::Io)?;
        }
        Poll::Ready(Ok(()))
    }

    /// Watches a connection that is between messages, and says whether it can still carry one.
    pub(super) fn stays_open(&mut self, transport: &mut impl Transport<Stream = S>) -> bool {
        while !self.ended && self.inbox.len() <= MAX_UNASKED_BYTES {
            match self.fill(transport) {
                Poll::Pending => return true,
                Poll::Ready(Ok(())) => {}
                Poll::Ready(Err(_)) => return false,
            }
        }
        false
    }

    fn fill(&mut self, transport: &mut impl Transport<Stream = S>) -> Poll<io::Result<()>> {
        let mut buffer = [0; READ_BYTES];
        let count = ready!(attempt(transport.read(&mut self.stream, &mut buffer)))?;
        if count == 0 && self.write_was_reset {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        self.ended = count == 0;
        self.inbox.extend(&buffer[..count]);
        Poll::Ready(Ok(()))
    }
}

/// Tells a call that has to wait from one that is over.
pub(super) fn attempt<T>(result: io::Result<T>) -> Poll<io::Result<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
        result => Poll::Ready(result),
    }
}
