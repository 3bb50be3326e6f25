//! One request of a client, from connecting to the end of its reply.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::connection::{Broken, Connection, attempt};
use super::reader::Reader;
use super::{Report, Transport, compose};
use crate::record::request::{Ended, Outcome, Sent};
use crate::scenario::peer;

#[derive(Debug)]
pub(super) struct Exchange<S> {
    client: Arc<str>,
    number: u64,
    label: String,
    began: Duration,
    /// When the client gives up.
    pub(super) deadline: Option<Duration>,
    /// The connection, or why no socket could be opened.
    connection: io::Result<Connection<S>>,
    connected: bool,
    /// How much earlier requests wrote to the same connection.
    offset: u64,
    /// Whether the script holds back the end of the request.
    stalls: bool,
    reply: Reader,
}

impl<S> Exchange<S> {
    pub(super) fn new(
        settings: &peer::Client,
        client: Arc<str>,
        number: u64,
        mut connection: io::Result<Connection<S>>,
        now: Duration,
    ) -> Self {
        let (mut request, label) = compose::request(settings, number);
        let stalls = compose::cut(&mut request, settings.stall_after) || request.is_empty();
        if let Ok(connection) = &mut connection {
            connection.queue(request);
        }
        Self {
            client,
            number,
            label,
            began: now,
            deadline: settings.timeout.map(|timeout| now.saturating_add(timeout.0)),
            offset: connection.as_ref().map_or(0, |connection| connection.written),
            connection,
            connected: false,
            stalls,
            reply: Reader::of_reply(settings),
        }
    }

    pub(super) fn stream(&self) -> Option<&S> {
        self.connection.as_ref().ok().map(|connection| &connection.stream)
    }

    /// Whether it has sent all that it will of a request that is not whole, and so expects nothing.
    pub(super) fn is_stalled(&self) -> bool {
        self.stalls && self.is_flushed()
    }

    fn is_flushed(&self) -> bool {
        self.connected && self.connection.as_ref().is_ok_and(Connection::is_flushed)
    }

    /// Goes as far as it can. A reply that is there by the deadline is in time.
    pub(super) fn poll(
        &mut self,
        settings: &peer::Client,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Poll<Outcome> {
        match self.converse(settings, transport, report) {
            Poll::Pending if self.deadline.is_some_and(|deadline| deadline <= now) => {
                Poll::Ready(Outcome::TimedOut)
            }
            progress => progress,
        }
    }

    fn converse(
        &mut self,
        settings: &peer::Client,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Poll<Outcome> {
        let connection = match &mut self.connection {
            Ok(connection) => connection,
            Err(error) => return Poll::Ready(failure(error)),
        };
        if let Err(error) = ready!(attempt(transport.connected(&mut connection.stream))) {
            return Poll::Ready(failure(&error));
        }
        self.connected = true;

        let was_unsent = connection.written == self.offset;
        // A server may answer and close without reading everything, so it is reading that tells the outcome.
        _ = connection.flush(transport);
        if was_unsent && connection.written > self.offset {
            let (client, label) = (self.client.clone(), self.label.clone());
            report(Report::Sent(Sent { client, number: self.number, label, to: settings.connect.0 }));
        }

        let received = connection.receive(&mut self.reply, transport);
        let arrived = connection.arrived(&self.reply);
        if settings
            .reset_after
            .is_some_and(|limit| arrived >= limit.0 && (arrived > 0 || connection.is_flushed()))
        {
            return Poll::Ready(Outcome::Aborted);
        }
        received.map(|received| match received {
            Ok(()) => Outcome::Answered { status: self.reply.status, reply: self.reply.text() },
            Err(Broken::Closed) if arrived == 0 => Outcome::Closed,
            Err(Broken::Closed) => Outcome::CutShort,
            Err(Broken::Io(error)) => failure(&error),
            Err(Broken::Malformed(reason)) => Outcome::Malformed { reason: reason.to_string() },
        })
    }

    /// Reports the outcome. Hands back the connection if it can carry another request, and else closes it.
    pub(super) fn end(
        self,
        outcome: Outcome,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Option<Connection<S>> {
        let sent_whole = self.is_flushed() && !self.stalls;
        let reusable = matches!(outcome, Outcome::Answered { .. }) && sent_whole && self.reply.keep_alive;
        let aborted = outcome == Outcome::Aborted;
        let connection = self.connection.ok();
        let bytes_read =
            connection.as_ref().and_then(|connection| transport.bytes_read_by_peer(&connection.stream));
        report(Report::Ended(Ended {
            client: self.client,
            number: self.number,
            label: self.label,
            outcome,
            sent_whole,
            read: bytes_read.map(|count| count > self.offset),
            took: now.saturating_sub(self.began),
        }));

        match connection? {
            connection if reusable && connection.is_reusable() => return Some(connection),
            connection if aborted => transport.reset(connection.stream),
            connection => transport.close(connection.stream),
        }
        None
    }
}

fn failure(error: &io::Error) -> Outcome {
    match error.kind() {
        ErrorKind::ConnectionRefused => Outcome::Refused,
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => Outcome::Reset,
        _ => Outcome::Failed { reason: error.to_string() },
    }
}
