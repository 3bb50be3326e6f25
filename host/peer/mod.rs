//! Scripted clients and servers, raw or HTTP/1.1, written once for both worlds.
//!
//! They do no I/O of their own and read no clock. A driver calls `poll` with the time since the run began and
//! a [`Transport`], and calls it again when one of the peer's sockets may be ready or the time that `poll`
//! returned has come. Polling more often does no harm.

mod client;
mod compose;
mod connection;
mod exchange;
mod reader;
mod server;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;

pub(crate) use self::client::Client;
pub(crate) use self::server::Server;
use crate::record::Kind;
use crate::record::request::{Ended, Received, Sent};

/// Something that a peer has for the record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Report {
    Sent(Sent),
    Ended(Ended),
    Received(Received),
}

impl From<Report> for Kind {
    fn from(report: Report) -> Self {
        match report {
            Report::Sent(sent) => Self::RequestSent(sent),
            Report::Ended(ended) => Self::RequestEnded(ended),
            Report::Received(received) => Self::RequestReceived(received),
        }
    }
}

/// A peer's own name for one of its streams.
pub(crate) type Tag = u64;

/// TCP that never blocks. A call that fails with [`io::ErrorKind::WouldBlock`] earns its peer another poll
/// once it may succeed.
pub(crate) trait Transport {
    /// A listening socket. Each world opens its own, before the guests start.
    type Listener;
    /// A connection, or an attempt at one.
    type Stream;

    /// Takes a listener's next connection.
    fn accept(&mut self, listener: &Self::Listener) -> io::Result<Self::Stream>;

    /// Starts to connect.
    fn connect(&mut self, address: SocketAddr) -> io::Result<Self::Stream>;

    /// Succeeds once the connection is established. After a real failure, the stream can only be closed.
    fn connected(&mut self, stream: &mut Self::Stream) -> io::Result<()>;

    /// Reads what has arrived. `Ok(0)` is the end of the stream.
    fn read(&mut self, stream: &mut Self::Stream, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes as much as fits.
    fn write(&mut self, stream: &mut Self::Stream, bytes: &[u8]) -> io::Result<usize>;

    /// Ends the stream in order, and closes it.
    fn close(&mut self, stream: Self::Stream);

    /// Closes the stream with a reset.
    fn reset(&mut self, stream: Self::Stream);

    /// How many of the bytes written the other side has read, if this world can tell.
    fn bytes_read_by_peer(&self, stream: &Self::Stream) -> Option<u64>;

    /// Sets the tag by which [`Self::take_stirred`] names this stream from now on.
    fn tag(&mut self, stream: &Self::Stream, tag: Tag);

    /// The tagged streams that may have become ready since the last call, if this world can tell.
    fn take_stirred(&mut self) -> Option<BTreeSet<Tag>>;
}
