//! One connection's requests, from the first to the close.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use http::{Method, StatusCode};
use wstd::io::AsyncWrite;

use super::head::{self, Framing};
use super::reader::{Reader, Unreadable};
use super::{Limits, Request, Response, reply};
use crate::net::TcpStream;
use crate::time::timeout;
use crate::{Work, is_stopping, yield_now};

/// How long a reply that a reset could destroy is given to reach its client.
const LINGER: Duration = Duration::from_secs(1);
/// About what TCP sends without waiting for the client. The rest of a reply can stay queued in the host.
const FIRST_FLIGHT_BYTES: usize = 14 << 10;

pub(super) async fn converse(
    stream: &TcpStream,
    limits: Limits,
    respond: &impl AsyncFn(Request) -> Response,
) -> io::Result<()> {
    let reader = Reader::new(stream, limits);
    let mut connection = Connection { stream, limits, reader, work: None, cutoff: None, at_risk_since: None };
    while connection.reader.has_request().await? {
        let stays_open = connection.exchange(respond).await;
        // A client that hangs up has given up its request, which is no loss of the server's.
        if let Some(work) = connection.work.take() {
            work.finish();
        }
        if !stays_open? {
            break;
        }
        // A client that pipelines must not starve the others.
        yield_now().await;
    }
    connection.close().await;
    Ok(())
}

struct Connection<'a> {
    stream: &'a TcpStream,
    limits: Limits,
    reader: Reader<'a>,
    /// The request in hand, once its head has given it a name.
    work: Option<Work>,
    /// In a drain, the requests that begin before this byte are still answered.
    cutoff: Option<u64>,
    /// When a reply was last written that was long, or whose client seemed to have more to send.
    at_risk_since: Option<Instant>,
}

impl Connection<'_> {
    /// Answers one request, and returns whether another may follow.
    async fn exchange(&mut self, respond: &impl AsyncFn(Request) -> Response) -> io::Result<bool> {
        let request = timeout(self.limits.transfer, self.receive()).await;
        let request = match request.unwrap_or(Err(StatusCode::REQUEST_TIMEOUT.into())) {
            Ok(request) => request,
            Err(Unreadable::Refused(status)) => return self.refuse(status).await.map(|()| false),
            Err(Unreadable::Gone) => return Ok(false),
        };
        let (method, allows_reuse) = (request.method().clone(), head::allows_reuse(&request));
        let response = self.reader.during(respond(request)).await;
        let stays_open = allows_reuse && !head::asks_to_close(response.headers()) && self.takes_more().await;
        let reply = reply::encode(&response, &method, !stays_open);
        self.send(&reply).await?;
        if reply.len() > FIRST_FLIGHT_BYTES || self.reader.has_more() {
            self.at_risk_since = Some(Instant::now());
        }
        Ok(stays_open)
    }

    async fn receive(&mut self) -> Result<Request, Unreadable> {
        let mut request = self.reader.head().await?;
        self.work = Some(Work::begin(&format!("{} {}", request.method(), request.uri().path())));
        let framing = head::framing(&request)?;
        let is_too_long = matches!(framing, Framing::Length(length) if length > self.limits.body_bytes);
        if head::expects_continue(&request) && !is_too_long {
            self.send(reply::CONTINUE).await?;
        }
        *request.body_mut() = self.reader.body(framing).await?;
        Ok(request)
    }

    /// In a drain, only for the sake of pipelined requests that had already arrived.
    async fn takes_more(&mut self) -> bool {
        if self.cutoff.is_none() && is_stopping() {
            self.cutoff = Some(self.reader.catch_up().await);
        }
        self.cutoff.is_none_or(|cutoff| self.reader.parsed() < cutoff)
    }

    async fn refuse(&mut self, status: StatusCode) -> io::Result<()> {
        self.send(&reply::encode(&reply::of_status(status), &Method::GET, true)).await?;
        self.at_risk_since = Some(Instant::now());
        Ok(())
    }

    /// Bytes that are unread at the close, or come after it, reset the connection, which destroys any reply
    /// still on its way. Where that is likely, this ends only its own side and waits for the client's.
    /// Waiting every time would let any client that never closes slow a drain.
    async fn close(mut self) {
        self.reader.catch_up().await;
        let waited = match self.reader.has_more() {
            true => Some(Duration::ZERO),
            false => self.at_risk_since.map(|since| since.elapsed()),
        };
        if let Some(left) = waited.and_then(|waited| LINGER.checked_sub(waited)) {
            // Dropping a half shuts its direction down.
            let (_incoming, outgoing) = self.stream.split();
            drop(outgoing);
            timeout(left, self.reader.discard()).await;
        }
    }

    async fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.stream;
        let write = async {
            stream.write_all(bytes).await?;
            stream.flush().await
        };
        let written = self.reader.during(timeout(self.limits.transfer, write)).await;
        written.unwrap_or(Err(ErrorKind::TimedOut.into()))
    }
}
