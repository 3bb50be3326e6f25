//! A scripted server, which gives every request the same reply.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Duration;

use super::connection::{Broken, Connection, attempt};
use super::reader::Reader;
use super::{Report, Transport, compose};
use crate::record::request::Received;
use crate::scenario::peer::{self, MAX_CONNECTIONS};

/// How far one connection gets in one poll, so that a busy one cannot starve the rest.
const STEPS_PER_POLL: usize = 64;

/// The pause after failing to accept, which usually means that the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A server with a listener of type `L`, whose connections are streams of type `S`.
#[derive(Debug)]
pub(crate) struct Server<L, S> {
    settings: peer::Server,
    name: Arc<str>,
    listener: L,
    callers: VecDeque<Caller<S>>,
    /// How many requests it has had.
    received: u64,
}

#[derive(Debug)]
struct Caller<S> {
    connection: Connection<S>,
    state: State,
}

#[derive(Debug)]
enum State {
    Reading(Reader),
    Delaying {
        until: Duration,
        keep_alive: bool,
    },
    Replying {
        keep_alive: bool,
    },
    /// It holds the connection open, and neither reads nor writes again.
    Stalled,
    Closing,
    Resetting,
}

impl<L, S> Server<L, S> {
    /// The server at this index of a scenario, given a socket that listens on its address.
    pub(crate) fn new(settings: &peer::Server, index: usize, listener: L) -> Self {
        let name = settings.name(index).into();
        Self { settings: settings.clone(), name, listener, callers: VecDeque::new(), received: 0 }
    }

    #[cfg(test)]
    pub(crate) fn listener(&self) -> &L {
        &self.listener
    }

    /// Does what can be done at `now`, and returns when to poll again even if no socket is ready. That is
    /// `now` itself while callers keep it busy.
    pub(crate) fn poll(
        &mut self,
        now: Duration,
        transport: &mut impl Transport<Listener = L, Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Option<Duration> {
        let accept_again = self.accept(now, transport);
        let was_full = self.callers.len() == MAX_CONNECTIONS;
        if was_full {
            self.let_go_of_the_departed(transport);
        }
        let deadline = (0..self.callers.len()).filter_map(|_| self.serve_next(now, transport, report)).min();
        let made_room = was_full && self.callers.len() < MAX_CONNECTIONS;
        [accept_again, deadline, made_room.then_some(now)].into_iter().flatten().min()
    }

    /// Takes in new callers, and returns when to try again if that failed.
    fn accept(
        &mut self,
        now: Duration,
        transport: &mut impl Transport<Listener = L, Stream = S>,
    ) -> Option<Duration> {
        while self.callers.len() < MAX_CONNECTIONS {
            match attempt(transport.accept(&self.listener)) {
                Poll::Ready(Ok(stream)) => {
                    self.callers
                        .push_back(Caller { connection: Connection::new(stream), state: self.reading() });
                }
                Poll::Ready(Err(_)) => return Some(now.saturating_add(ACCEPT_PAUSE)),
                Poll::Pending => break,
            }
        }
        None
    }

    /// Only a read shows that a stalled caller has left, so that waits until its place is needed.
    fn let_go_of_the_departed(&mut self, transport: &mut impl Transport<Stream = S>) {
        for Caller { connection, state } in &mut self.callers {
            if matches!(state, State::Stalled) && !connection.stays_open(transport) {
                *state = State::Closing;
            }
        }
    }

    /// Serves the first caller, sends it to the back unless it is finished, and returns its deadline.
    fn serve_next(
        &mut self,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Option<Duration> {
        let mut caller = self.callers.pop_front()?;
        let is_waiting = (0..STEPS_PER_POLL).any(|_| {
            self.step(&mut caller, now, transport, report).map(|next| caller.state = next).is_pending()
        });
        let deadline = match caller.state {
            State::Closing => {
                transport.close(caller.connection.stream);
                return None;
            }
            State::Resetting => {
                transport.reset(caller.connection.stream);
                return None;
            }
            _ if !is_waiting => Some(now),
            State::Delaying { until, .. } => Some(until),
            _ => None,
        };
        self.callers.push_back(caller);
        deadline
    }

    /// The caller's next state, once it is through with this one.
    fn step(
        &mut self,
        Caller { connection, state }: &mut Caller<S>,
        now: Duration,
        transport: &mut impl Transport<Stream = S>,
        report: &mut impl FnMut(Report),
    ) -> Poll<State> {
        Poll::Ready(match *state {
            State::Reading(ref mut request) => match ready!(connection.receive(request, transport)) {
                Ok(()) => {
                    self.record(request, None, report);
                    self.prepare_reply(request, connection, now)
                }
                Err(broken) => {
                    if let Broken::Malformed(reason) = broken {
                        self.record(request, Some(reason.to_string()), report);
                    }
                    // Even closing would be an answer of a kind.
                    let stalls = self.settings.stall_after.is_some() && connection.arrived(request) > 0;
                    if stalls { State::Stalled } else { State::Closing }
                }
            },
            State::Delaying { until, keep_alive } if until <= now => State::Replying { keep_alive },
            State::Replying { keep_alive } => match ready!(connection.flush(transport)) {
                Err(_) => State::Closing,
                Ok(()) if self.settings.reset_after.is_some() => State::Resetting,
                Ok(()) if self.settings.stall_after.is_some() => State::Stalled,
                Ok(()) if keep_alive && connection.is_reusable() => self.reading(),
                Ok(()) => State::Closing,
            },
            State::Delaying { .. } | State::Stalled | State::Closing | State::Resetting => {
                return Poll::Pending;
            }
        })
    }

    fn reading(&self) -> State {
        State::Reading(Reader::of_request(&self.settings))
    }

    fn record(&mut self, request: &Reader, malformed: Option<String>, report: &mut impl FnMut(Report)) {
        self.received += 1;
        let label = compose::label(&match &request.request_line {
            Some((method, path)) => format!("{method} {path}"),
            None => request.text(),
        });
        report(Report::Received(Received {
            server: self.name.clone(),
            number: self.received,
            label,
            malformed,
        }));
    }

    fn prepare_reply(&self, request: &Reader, connection: &mut Connection<S>, now: Duration) -> State {
        let head_only = request.request_line.as_ref().is_some_and(|(method, _)| method == "HEAD");
        let keep_alive = self.settings.keep_alive && request.keep_alive;
        let mut reply = compose::reply(&self.settings, self.received, head_only, keep_alive);
        compose::cut(&mut reply, self.settings.stall_after.or(self.settings.reset_after));
        connection.queue(reply);
        State::Delaying { until: now.saturating_add(self.settings.delay.0), keep_alive }
    }
}
