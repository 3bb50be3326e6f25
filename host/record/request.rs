//! What became of the requests of scripted clients, and what scripted servers were asked.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::nanos;

/// A client wrote the first bytes of a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    /// The client's name.
    pub client: Arc<str>,
    /// Which of the client's requests it is, from 1.
    pub number: u64,
    /// The request in short, such as `GET /a`.
    pub label: String,
    /// Where it went.
    pub to: SocketAddr,
}

/// A request is over. Each one that a client begins ends exactly once, even if nothing was [`Sent`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ended {
    /// The client's name.
    pub client: Arc<str>,
    /// Which of the client's requests it is, from 1.
    pub number: u64,
    /// The request in short, such as `GET /a`.
    pub label: String,
    /// What became of it.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Whether all of it was written. No reply is owed to a part of a request.
    pub sent_whole: bool,
    /// Whether the other side had read any of it. Only the simulated network can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read: Option<bool>,
    /// The time since the client began it, connecting included.
    #[serde(rename = "took_ns", with = "nanos")]
    pub took: Duration,
}

impl Ended {
    /// Whether the other side took the request and never answered it.
    pub fn is_lost(&self) -> bool {
        let dropped = matches!(
            self.outcome,
            Outcome::Closed | Outcome::CutShort | Outcome::Reset | Outcome::Unanswered
        );
        dropped && self.sent_whole && self.read != Some(false)
    }
}

/// What became of a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Outcome {
    /// A whole reply came.
    Answered {
        /// Its status, if it is HTTP.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
        /// The first KiB of its body, or of a raw reply without the delimiter.
        reply: String,
    },
    /// Nothing was listening.
    Refused,
    /// The other side reset the connection.
    Reset,
    /// The other side closed the connection without a byte of reply.
    Closed,
    /// The other side closed the connection in the middle of its reply.
    CutShort,
    /// The client's `timeout` passed.
    TimedOut,
    /// The client reset the connection, as its `reset-after` told it to.
    Aborted,
    /// The reply broke the protocol or a size limit.
    Malformed {
        /// What was wrong with it.
        reason: String,
    },
    /// The client's own socket failed, for example because it could not be opened.
    Failed {
        /// The error.
        reason: String,
    },
    /// The run ended first.
    Unanswered,
}

/// A request reached a scripted server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Received {
    /// The server's name.
    pub server: Arc<str>,
    /// Which of the server's requests it is, from 1.
    pub number: u64,
    /// The request in short, such as `GET /a`.
    pub label: String,
    /// What was wrong with it, if the server could not understand it. It then gets no reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub malformed: Option<String>,
}
