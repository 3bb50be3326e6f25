//! A scripted client: when its requests begin, and on which connections.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use super::connection::Connection;
use super::exchange::Exchange;
use super::{Report, Tag, Transport};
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
    /// A connection takes a higher tag whenever it is put to use or to rest, so both maps are oldest first.
    last_tag: Tag,
    pending: BTreeMap<Tag, Box<Exchange<S>>>,
    idle: BTreeMap<Tag, Idle<S>>,
}

#[derive(Debug)]
struct Idle<S> {
    connection: Connection<S>,
    /// When it is closed.
    expiry: Option<Duration>,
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
            last_tag: 0,
            pending: BTreeMap::new(),
            idle: BTreeMap::new(),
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
        self.phase == Phase::Stopped && self.pending.values().all(|exchange| exchange.is_stalled())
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
        let tags = self.in_need_of_attention(now, transport);
        for &tag in &tags {
            if let Some(idle) = self.idle.remove(&tag) {
                self.keep_idle(tag, idle, now, transport);
            }
        }
        for &tag in &tags {
            if let Some(exchange) = self.pending.remove(&tag) {
                self.advance(tag, exchange, now, transport, report);
            }
        }
        for _ in 0..self.settings.connections {
            if self.next_request().is_none_or(|due| now < due) {
                break;
            }
            let exchange = self.begin(now, transport);
            let tag = self.retag(exchange.stream(), transport);
            self.advance(tag, Box::new(exchange), now, transport, report);
        }

        let timeout = self.pending.values().next().and_then(|exchange| exchange.deadline);
        let expiry = self.idle.values().next().and_then(|idle| idle.expiry);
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
        for exchange in mem::take(&mut self.pending).into_values() {
            exchange.end(Outcome::Unanswered, now, transport, report);
        }
        for idle in mem::take(&mut self.idle).into_values() {
            transport.close(idle.connection.stream);
        }
    }

    /// The connections whose socket may be ready, or whose time is up.
    fn in_need_of_attention(&self, now: Duration, transport: &mut impl Transport) -> BTreeSet<Tag> {
        let Some(mut tags) = transport.take_stirred() else {
            return self.idle.keys().chain(self.pending.keys()).copied().collect();
        };
        let if_due = |tag: &Tag, time: Option<Duration>| (time? <= now).then_some(*tag);
        tags.extend(self.idle.iter().map_while(|(tag, idle)| if_due(tag, idle.expiry)));
        tags.extend(self.pending.iter().map_while(|(tag, exchange)| if_due(tag, exchange.deadline)));
        tags
    }

    fn retag(&mut self, stream: Option<&S>, transport: &mut impl Transport<Stream = S>) -> Tag {
        self.last_tag += 1;
        if let Some(stream) = stream {
            transport.tag(stream, self.last_tag);
        }
        self.last_tag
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
        let connection = match self.idle.first_entry().filter(|_| all_open) {
            Some(longest_unused) => Ok(longest_unused.remove().connection),
            None => transport.connect(self.settings.connect.0).map(Connection::new),
        };
        Exchange::new(&self.settings, self.name.clone(), self.begun, connection, now)
    }

    fn advance(
        &mut self,
        tag: Tag,
        mut exchange: Box<Exchange<S>>,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) {
        let Poll::Ready(outcome) = exchange.poll(&self.settings, now, transport, report) else {
            self.pending.insert(tag, exchange);
            return;
        };
        if let (Outcome::Refused | Outcome::Failed { .. }, Phase::Sending(due)) = (&outcome, &mut self.phase)
        {
            *due = now.saturating_add(RECONNECT_PAUSE).max(*due);
        }
        if let Some(connection) = exchange.end(outcome, now, transport, report) {
            let expiry = self.settings.idle_timeout.map(|timeout| now.saturating_add(timeout.0));
            let tag = self.retag(Some(&connection.stream), transport);
            self.keep_idle(tag, Idle { connection, expiry }, now, transport);
        }
    }

    fn keep_idle(
        &mut self,
        tag: Tag,
        mut idle: Idle<S>,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
    ) {
        if self.settings.keep_alive
            && idle.expiry.is_none_or(|expiry| now < expiry)
            && idle.connection.stays_open(transport)
        {
            self.idle.insert(tag, idle);
        } else {
            transport.close(idle.connection.stream);
        }
    }
}
