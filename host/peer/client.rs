//! A scripted client: when its requests begin, and on which connections.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::connection::Connection;
use super::exchange::Exchange;
use super::{Report, Transport};
use crate::lifecycle::earliest;
use crate::record::request::Outcome;
use crate::scenario::peer::{self, Count};

/// The pause after failing to connect. A refusal takes no time, so without it one would use up every request.
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);

/// The pace of an endless client that sets none. Simulated time moves only while everyone waits.
const ENDLESS_INTERVAL: Duration = Duration::from_millis(10);

/// A client whose connections are streams of type `S`.
#[derive(Debug)]
pub(crate) struct Client<S> {
    settings: peer::Client,
    name: Arc<str>,
    phase: Phase,
    /// How many requests it has begun.
    begun: u64,
    /// Oldest first.
    pending: VecDeque<Exchange<S>>,
    /// Longest unused first, each with the time at which it is closed.
    idle: VecDeque<(Connection<S>, Option<Duration>)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    NotStarted,
    /// The next request may begin at this time.
    Sending(Duration),
    /// It begins no more requests.
    Stopped,
}

impl<S> Client<S> {
    /// The client at this index of a scenario. It does nothing until it is started.
    pub(crate) fn new(settings: &peer::Client, index: usize) -> Self {
        Self {
            settings: settings.clone(),
            name: settings.name(index).into(),
            phase: Phase::NotStarted,
            begun: 0,
            pending: VecDeque::new(),
            idle: VecDeque::new(),
        }
    }

    /// Starts the client's own `start` delay; poll it next. Only the first call counts.
    pub(crate) fn start(&mut self, now: Duration) {
        if self.phase == Phase::NotStarted {
            self.phase = Phase::Sending(now.saturating_add(self.settings.start.0));
        }
    }

    /// Lets the pending requests go on, but begins no more.
    pub(crate) fn stop(&mut self) {
        self.phase = Phase::Stopped;
    }

    /// Whether its workload is done: every request has ended, or is stalled as the script asks. It may still
    /// hold connections, and has to be polled to notice what happens to them.
    pub(crate) fn is_done(&self) -> bool {
        self.phase == Phase::Stopped && self.pending.iter().all(Exchange::is_stalled)
    }

    /// Whether any request has begun and not ended.
    pub(crate) fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Does what can be done at `now`, and returns when to poll again even if no socket is ready. That can be
    /// `now` itself, but not for ever.
    pub(crate) fn poll(
        &mut self,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Option<Duration> {
        for _ in 0..self.idle.len() {
            let Some((connection, expiry)) = self.idle.pop_front() else { break };
            self.keep_idle(connection, expiry, now, transport);
        }
        for _ in 0..self.pending.len() {
            let Some(exchange) = self.pending.pop_front() else { break };
            self.advance(exchange, now, transport, report);
        }
        for _ in 0..self.settings.connections {
            if self.next_request().is_none_or(|due| now < due) {
                break;
            }
            let exchange = self.begin(now, transport);
            self.advance(exchange, now, transport, report);
        }

        let timeout = self.pending.front().and_then(|exchange| exchange.deadline);
        let expiry = self.idle.front().and_then(|&(_, expiry)| expiry);
        earliest([self.next_request(), timeout, expiry]).map(|deadline| deadline.max(now))
    }

    /// Ends the run: takes in what has arrived, reports the rest as unanswered, and closes every connection.
    pub(crate) fn finish(
        &mut self,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) {
        self.stop();
        self.poll(now, transport, report);
        for exchange in mem::take(&mut self.pending) {
            exchange.end(Outcome::Unanswered, now, transport, report);
        }
        for (connection, _) in mem::take(&mut self.idle) {
            transport.close(connection.stream);
        }
    }

    /// When the next request is due, if there is one and a connection is free for it.
    fn next_request(&self) -> Option<Duration> {
        match self.phase {
            Phase::Sending(due) if self.pending.len() < self.settings.connections => Some(due),
            _ => None,
        }
    }

    fn begin(&mut self, now: Duration, transport: &mut impl Transport<Stream = S>) -> Exchange<S> {
        self.begun += 1;
        let count = self.settings.request_count();
        let interval = match self.settings.every {
            Some(every) if !every.0.is_zero() => every.0,
            _ if count == Count::Endless => ENDLESS_INTERVAL,
            _ => Duration::ZERO,
        };
        self.phase = if count.exceeds(self.begun) {
            Phase::Sending(now.saturating_add(interval))
        } else {
            Phase::Stopped
        };

        // Open every connection before using one again, so that even a light load is spread over them all.
        let all_open = self.pending.len() + self.idle.len() >= self.settings.connections;
        let connection = match self.idle.pop_front_if(|_| all_open) {
            Some((connection, _)) => Ok(connection),
            None => transport.connect(self.settings.connect.0).map(Connection::new),
        };
        Exchange::new(&self.settings, self.name.clone(), self.begun, connection, now)
    }

    fn advance(
        &mut self,
        mut exchange: Exchange<S>,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) {
        let Poll::Ready(outcome) = exchange.poll(&self.settings, now, transport, report) else {
            return self.pending.push_back(exchange);
        };
        if let (Outcome::Refused | Outcome::Failed { .. }, Phase::Sending(due)) = (&outcome, &mut self.phase)
        {
            *due = now.saturating_add(RECONNECT_PAUSE).max(*due);
        }
        if let Some(connection) = exchange.end(outcome, now, transport, report) {
            let expiry = self.settings.idle_timeout.map(|timeout| now.saturating_add(timeout.0));
            self.keep_idle(connection, expiry, now, transport);
        }
    }

    fn keep_idle(
        &mut self,
        mut connection: Connection<S>,
        expiry: Option<Duration>,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
    ) {
        if self.settings.keep_alive
            && expiry.is_none_or(|expiry| now < expiry)
            && connection.stays_open(transport)
        {
            self.idle.push_back((connection, expiry));
        } else {
            transport.close(connection.stream);
        }
    }
}
