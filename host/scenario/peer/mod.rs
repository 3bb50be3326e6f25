//! The settings of scripted clients and servers.

mod values;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::values::is_token;
pub use self::values::{Address, Count, RequestLine};
use super::text::invalid;
use super::{InvalidSetting, Size, Span};

/// The most connections that one client or server has open.
pub(crate) const MAX_CONNECTIONS: usize = 1024;
/// The largest request or reply that is read.
pub(crate) const MAX_MESSAGE: Size = Size(64 << 20);
/// The largest `raw` or `body`, which each connection holds a copy of.
const MAX_TEXT: Size = Size(1 << 20);
const MAX_DELIMITER_BYTES: usize = 64;

/// A `[[client]]` table: requests to make, usually of a guest.
///
/// `{n}` in the path, headers, body or raw text stands for the request's number, from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Client {
    /// Where it connects.
    pub connect: Address,
    /// What reports call it. By default `client-1`, `client-2` and so on.
    pub name: Option<String>,

    /// The method and path of an HTTP/1.1 request.
    pub http: Option<RequestLine>,
    /// The request's headers, besides those that frame it.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The request's body.
    pub body: Option<String>,
    /// Text to send as it is, in place of HTTP.
    pub raw: Option<String>,
    /// The text that ends a raw reply. By default a newline.
    pub until: Option<String>,
    /// The length of a raw reply.
    pub until_bytes: Option<Size>,
    /// A raw reply ends when the connection does.
    #[serde(default)]
    pub until_close: bool,

    /// The wait before the first request, once the guests are ready.
    #[serde(default)]
    pub start: Span,
    /// How many requests it makes. By default, one for each connection.
    pub requests: Option<Count>,
    /// The least time from one request to the next. By default none, or 10ms for an endless client.
    pub every: Option<Span>,
    /// How many connections it has open at most. Each carries one request at a time.
    #[serde(default = "one")]
    pub connections: usize,
    /// Use connections again, and leave them open after the last reply.
    #[serde(default)]
    pub keep_alive: bool,
    /// Close a connection that has been kept alive, unused, for this long.
    pub idle_timeout: Option<Span>,
    /// Give up on a request that has taken this long, connecting included.
    pub timeout: Option<Span>,

    /// Send only this much of each request, and then wait. With 0 it connects and says nothing.
    pub stall_after: Option<Size>,
    /// Reset the connection once this much of the reply has come. With 0, as soon as the request is sent.
    pub reset_after: Option<Size>,
}

/// A `[[server]]` table: something for guests to call. It gives every request the same reply.
///
/// `{n}` in the headers, body or raw text stands for the request's number, from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Server {
    /// Where it listens: any address when simulated, else a loopback one.
    pub listen: Address,
    /// What reports call it. By default `server-1`, `server-2` and so on.
    pub name: Option<String>,

    /// The status of an HTTP/1.1 response.
    pub http: Option<u16>,
    /// The response's headers, besides those that frame it.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    /// The response's body.
    pub body: Option<String>,
    /// Text to reply with as it is, in place of HTTP.
    pub raw: Option<String>,
    /// The text that ends a raw request. By default a newline.
    pub until: Option<String>,
    /// The length of a raw request.
    pub until_bytes: Option<Size>,
    /// A raw request ends when the caller shuts its side of the connection.
    #[serde(default)]
    pub until_close: bool,

    /// The wait between a request and its reply.
    #[serde(default)]
    pub delay: Span,
    /// Wait for another request after a reply. Otherwise it closes the connection.
    #[serde(default = "yes")]
    pub keep_alive: bool,

    /// Send only this much of the reply, and leave the connection open. With 0 it never answers.
    pub stall_after: Option<Size>,
    /// Send only this much of the reply, and reset the connection.
    pub reset_after: Option<Size>,
}

fn one() -> usize {
    1
}

fn yes() -> bool {
    true
}

/// The keys that clients and servers share. `serde(flatten)` would cost errors their line numbers.
pub(crate) struct Dialogue<'a> {
    pub(crate) is_http: bool,
    pub(crate) headers: &'a BTreeMap<String, String>,
    pub(crate) body: Option<&'a str>,
    pub(crate) raw: Option<&'a str>,
    pub(crate) until: Option<&'a str>,
    pub(crate) until_bytes: Option<Size>,
    pub(crate) until_close: bool,
    stall_after: Option<Size>,
    reset_after: Option<Size>,
}

macro_rules! dialogue {
    ($peer:expr) => {
        Dialogue {
            is_http: $peer.http.is_some(),
            headers: &$peer.headers,
            body: $peer.body.as_deref(),
            raw: $peer.raw.as_deref(),
            until: $peer.until.as_deref(),
            until_bytes: $peer.until_bytes,
            until_close: $peer.until_close,
            stall_after: $peer.stall_after,
            reset_after: $peer.reset_after,
        }
    };
}

impl Client {
    /// What reports call the client at this index of its scenario.
    pub(crate) fn name(&self, index: usize) -> String {
        self.name.clone().unwrap_or_else(|| format!("client-{}", index + 1))
    }

    /// Checks that the settings agree with each other and keep to the limits.
    pub(crate) fn validate(&self) -> Result<(), InvalidSetting> {
        self.dialogue().validate()?;
        if self.http.is_none() && self.raw.is_none() && self.stall_after != Some(Size(0)) {
            invalid!(
                "it has no request; add `http = \"GET /\"`, `raw`, or `stall-after = 0` to send nothing"
            );
        }
        if self.connect.0.ip().is_unspecified() {
            invalid!(
                "`{}` is no one's address; did you mean `connect = {}`?",
                self.connect,
                self.connect.0.port()
            );
        }
        if !(1..=MAX_CONNECTIONS).contains(&self.connections) {
            invalid!("`connections` must be from 1 to {MAX_CONNECTIONS}");
        }
        let zero = Some(Span::default());
        let requests = self.request_count();
        if requests == Count::Endless && self.every == zero {
            invalid!("endless requests with no time between them would stop the clock; raise `every`");
        }
        if self.timeout == zero {
            invalid!("`timeout` leaves no time for a reply; raise it, or leave it out to wait for ever");
        }
        if self.stall_after.is_some() && self.timeout.is_none() && requests.exceeds(self.connections as u64) {
            invalid!(
                "a stalled request keeps its connection; add a `timeout`, or as many `connections` as `requests`"
            );
        }
        if self.idle_timeout.is_some() && !self.keep_alive {
            invalid!("`idle-timeout` needs `keep-alive = true`");
        }
        if self.until_close && self.keep_alive {
            invalid!("`until-close` leaves no connection to keep alive; remove it or `keep-alive`");
        }
        Ok(())
    }

    pub(crate) fn request_count(&self) -> Count {
        self.requests.unwrap_or(Count::Exactly(self.connections as u64))
    }

    pub(crate) fn dialogue(&self) -> Dialogue<'_> {
        dialogue!(self)
    }
}

impl Server {
    /// What reports call the server at this index of its scenario.
    pub(crate) fn name(&self, index: usize) -> String {
        self.name.clone().unwrap_or_else(|| format!("server-{}", index + 1))
    }

    /// Checks that the settings agree with each other and keep to the limits.
    pub(crate) fn validate(&self) -> Result<(), InvalidSetting> {
        self.dialogue().validate()?;
        match self.http {
            Some(..200 | 600..) => invalid!("`http` must be a status from 200 to 599"),
            Some(status @ (204 | 304)) if self.body.is_some() => {
                invalid!("a {status} response has no `body`")
            }
            None if self.raw.is_none() && self.stall_after.or(self.reset_after) != Some(Size(0)) => {
                invalid!("it has no reply; add `http = 200`, `raw`, or `stall-after = 0` to never answer")
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn dialogue(&self) -> Dialogue<'_> {
        dialogue!(self)
    }
}

/// Checks all of a scenario's peers, and names the one that is at fault.
pub(crate) fn validate(clients: &[Client], servers: &[Server]) -> Result<(), InvalidSetting> {
    let checked_clients = clients.iter().enumerate().map(|(index, peer)| (peer.name(index), peer.validate()));
    let checked_servers = servers.iter().enumerate().map(|(index, peer)| (peer.name(index), peer.validate()));
    let mut names = BTreeSet::new();
    for (name, checked) in checked_clients.chain(checked_servers) {
        if let Err(error) = checked {
            invalid!("`{name}`: {error}");
        }
        if let Some(name) = names.replace(name) {
            invalid!("two clients or servers are called `{name}`; give each its own `name`");
        }
    }
    let mut addresses = BTreeSet::new();
    match servers.iter().find(|server| !addresses.insert(server.listen.0)) {
        Some(server) => invalid!("two servers listen on `{}`; give each its own port", server.listen),
        None => Ok(()),
    }
}

impl Dialogue<'_> {
    fn validate(&self) -> Result<(), InvalidSetting> {
        let endings = [self.until.is_some(), self.until_bytes.is_some(), self.until_close];
        match (self.is_http, endings.into_iter().filter(|&given| given).count()) {
            (true, _) if self.raw.is_some() => invalid!("give `http` or `raw`, not both"),
            (true, 1..) => {
                invalid!("HTTP says where a message ends; remove `until`, `until-bytes` and `until-close`")
            }
            (false, 2..) => invalid!("give only one of `until`, `until-bytes` and `until-close`"),
            (false, _) if self.body.is_some() || !self.headers.is_empty() => {
                invalid!("`body` and `headers` need `http`")
            }
            _ => {}
        }
        if self.body.or(self.raw).is_some_and(|text| text.len() as u64 > MAX_TEXT.0) {
            invalid!("`body` and `raw` hold at most {MAX_TEXT}");
        }
        if self.until.is_some_and(|text| !(1..=MAX_DELIMITER_BYTES).contains(&text.len())) {
            invalid!("`until` must be from 1 to {MAX_DELIMITER_BYTES} bytes long");
        }
        if self.until_bytes.is_some_and(|size| !(Size(1)..=MAX_MESSAGE).contains(&size)) {
            invalid!("`until-bytes` must be from 1 to {MAX_MESSAGE}");
        }
        if self.stall_after.is_some() && self.reset_after.is_some() {
            invalid!("give `stall-after` or `reset-after`, not both");
        }
        for (name, value) in self.headers {
            if !is_token(name) || value.contains(|letter: char| letter.is_control() && letter != '\t') {
                invalid!(
                    "the header {name:?} has a character that HTTP forbids; use `raw` to send it anyway"
                );
            }
            if matches!(&*name.to_ascii_lowercase(), "connection" | "content-length" | "transfer-encoding") {
                invalid!(
                    "the `{name}` header follows from `body` and `keep-alive`; use `raw` to write your own"
                );
            }
        }
        Ok(())
    }
}
