//! Reads requests from a connection, within its limits.

use std::io;

use http::StatusCode;
use wstd::io::AsyncRead;

use super::head::{self, Framing};
use super::{Limits, Request};
use crate::future::{alongside, at_once};
use crate::net::{TcpStream, read_next, unless_stalled};
use crate::time::timeout;
use crate::yield_now;

const READ_BYTES: usize = 8 << 10;

/// Why a request could not be read.
#[derive(Debug)]
pub(super) enum Unreadable {
    /// The client is told so, with this status.
    Refused(StatusCode),
    /// The client has hung up.
    Gone,
}

impl From<StatusCode> for Unreadable {
    fn from(status: StatusCode) -> Self {
        Self::Refused(status)
    }
}

impl From<io::Error> for Unreadable {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}

pub(super) struct Reader<'a> {
    stream: &'a TcpStream,
    limits: Limits,
    scratch: Vec<u8>,
    /// Received and not yet parsed. Never more than a head and three reads.
    unparsed: Vec<u8>,
    received: u64,
    /// A read was dropped while it waited.
    is_mid_read: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(stream: &'a TcpStream, limits: Limits) -> Self {
        Self {
            stream,
            limits,
            scratch: vec![0; READ_BYTES],
            unparsed: Vec::new(),
            received: 0,
            is_mid_read: false,
        }
    }

    /// How many of the connection's bytes belong to requests that have been read.
    pub(super) fn parsed(&self) -> u64 {
        self.received - self.unparsed.len() as u64
    }

    /// Takes in what has already arrived, and counts all of the connection's bytes so far.
    pub(super) async fn catch_up(&mut self) -> u64 {
        at_once(self.read()).await;
        self.received
    }

    /// Awaits something other than the client's bytes.
    ///
    /// wstd goes on polling for a read that was dropped, until another ends. The guest would spin from the
    /// moment that the client sent anything, so this sees such a read out.
    pub(super) async fn during<T>(&mut self, future: impl Future<Output = T>) -> T {
        if self.is_mid_read { alongside(self.read(), future).await } else { future.await }
    }

    /// Between requests, whether the next has begun.
    pub(super) fn has_more(&mut self) -> bool {
        !self.skip_blank_lines()
    }

    /// Drops all that the client sends, until it closes.
    pub(super) async fn discard(&mut self) {
        while let Ok(1..) = self.read().await {
            self.unparsed.clear();
            yield_now().await;
        }
    }

    /// Waits for the first byte of a request. False means that the connection should be closed.
    pub(super) async fn has_request(&mut self) -> io::Result<bool> {
        /// A spare line break can come late, and in pieces.
        const MOST_READS: usize = 4;
        for _ in 0..MOST_READS {
            if self.has_more() {
                break;
            }
            match timeout(self.limits.idle, read_next(self.stream, &mut self.scratch))
                .await
                .unwrap_or(Ok(0))?
            {
                0 => break,
                length => self.keep(length),
            }
        }
        Ok(self.has_more())
    }

    /// Some clients end a body with a spare line break, which is not the start of a request. Returns
    /// whether that leaves nothing.
    fn skip_blank_lines(&mut self) -> bool {
        let blank = self.unparsed.iter().take_while(|byte| b"\r\n".contains(byte)).count();
        self.unparsed.drain(..blank);
        self.unparsed.is_empty()
    }

    pub(super) async fn head(&mut self) -> Result<Request, Unreadable> {
        self.parse(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, head::parse).await
    }

    pub(super) async fn body(&mut self, framing: Framing) -> Result<Vec<u8>, Unreadable> {
        let mut body = Vec::new();
        match framing {
            Framing::Length(length) => self.append(&mut body, length).await?,
            Framing::Chunked => {
                while let length @ 1.. = self.parse(StatusCode::BAD_REQUEST, chunk_size).await? {
                    self.append(&mut body, length).await?;
                    self.parse(StatusCode::BAD_REQUEST, chunk_end).await?;
                }
                self.parse(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, trailers).await?;
            }
        }
        Ok(body)
    }

    /// Reads until `parser` finds a whole item, which may be as long as a head.
    async fn parse<T>(
        &mut self,
        too_long: StatusCode,
        parser: fn(&[u8]) -> Parsed<T>,
    ) -> Result<T, Unreadable> {
        loop {
            let allowed = self.unparsed.len().min(self.limits.head_bytes);
            if let Some((item, length)) = parser(&self.unparsed[..allowed])? {
                self.unparsed.drain(..length);
                return Ok(item);
            }
            if allowed == self.limits.head_bytes {
                return Err(too_long.into());
            }
            self.fill().await?;
        }
    }

    async fn append(&mut self, body: &mut Vec<u8>, length: usize) -> Result<(), Unreadable> {
        let end = body.len().checked_add(length).filter(|end| *end <= self.limits.body_bytes);
        let end = end.ok_or(StatusCode::PAYLOAD_TOO_LARGE)?;
        loop {
            let available = self.unparsed.len().min(end - body.len());
            body.extend(self.unparsed.drain(..available));
            if body.len() == end {
                return Ok(());
            }
            self.fill().await?;
        }
    }

    /// Reads more of a request that has begun.
    async fn fill(&mut self) -> Result<(), Unreadable> {
        // A client that always has more must not starve the others, or outrun its time limit.
        yield_now().await;
        let read = unless_stalled(self.limits.stall_in_drain, self.read()).await;
        match read.ok_or(StatusCode::REQUEST_TIMEOUT)?? {
            0 => Err(Unreadable::Gone),
            _ => Ok(()),
        }
    }

    async fn read(&mut self) -> io::Result<usize> {
        self.is_mid_read = true;
        let read = self.stream.read(&mut self.scratch).await;
        self.is_mid_read = false;
        read.inspect(|length| self.keep(*length))
    }

    fn keep(&mut self, length: usize) {
        self.unparsed.extend_from_slice(&self.scratch[..length]);
        self.received += length as u64;
    }
}

/// An item and its length, or `None` if more bytes are needed.
type Parsed<T> = Result<Option<(T, usize)>, StatusCode>;

fn chunk_size(bytes: &[u8]) -> Parsed<usize> {
    // httparse would take an empty line for the last chunk.
    if bytes.first().is_some_and(|first| !first.is_ascii_hexdigit()) {
        return Err(StatusCode::BAD_REQUEST);
    }
    Ok(match httparse::parse_chunk_size(bytes).map_err(|_| StatusCode::BAD_REQUEST)? {
        httparse::Status::Complete((length, size)) => Some((size.try_into().unwrap_or(usize::MAX), length)),
        httparse::Status::Partial => None,
    })
}

fn chunk_end(bytes: &[u8]) -> Parsed<()> {
    match bytes {
        [] | [b'\r'] => Ok(None),
        [b'\r', b'\n', ..] => Ok(Some(((), 2))),
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

/// Trailers are checked and dropped.
fn trailers(bytes: &[u8]) -> Parsed<()> {
    match httparse::parse_headers(bytes, &mut [httparse::EMPTY_HEADER; head::MAX_HEADERS]) {
        Ok(httparse::Status::Complete((length, _))) => Ok(Some(((), length))),
        Ok(httparse::Status::Partial) => Ok(None),
        Err(_) => Err(StatusCode::BAD_REQUEST),
    }
}
