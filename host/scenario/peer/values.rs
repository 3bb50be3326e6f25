//! The peers' settings that are written as text: addresses, request lines and counts.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use crate::scenario::InvalidSetting;
use crate::scenario::text::{invalid, socket_address, suggest, written_as_text};

const MAX_REQUESTS: u64 = 1_000_000;

/// Whether HTTP allows this as a method or a header's name.
pub(super) fn is_token(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
}

/// An IP address and port: `10.0.0.5:5432`, `[::1]:80`, or `8080` or `localhost:8080` for 127.0.0.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address(pub SocketAddr);

impl FromStr for Address {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match socket_address(text)? {
            address if address.port() == 0 => invalid!("`{text}` needs a port from 1 to 65535"),
            address => Ok(Self(address)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

written_as_text!(Address, "a port, or an address such as \"127.0.0.1:8080\"");

/// The method and path of an HTTP request: `POST /jobs/{n}`, or only a path for a GET.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestLine {
    pub(crate) method: String,
    pub(crate) path: String,
}

impl FromStr for RequestLine {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        const METHODS: &[&str] = &["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
        let (method, path) = text.split_once(' ').unwrap_or(("GET", text));
        if !path.starts_with('/') || !path.bytes().all(|byte| byte.is_ascii_graphic()) {
            invalid!("`{text}` is not a request; write a method and an ASCII path, such as `GET /health`");
        }
        if !is_token(method) || method.contains(char::is_lowercase) {
            invalid!("`{method}` is not a method; {}", suggest(method, METHODS));
        }
        Ok(Self { method: method.into(), path: path.into() })
    }
}

impl fmt::Display for RequestLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

written_as_text!(RequestLine, "a method and path such as \"GET /health\"");

/// How many requests a client makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// This many, whatever becomes of them.
    Exactly(u64),
    /// `endless`: until the run ends.
    Endless,
}

impl Count {
    pub(crate) fn exceeds(self, number: u64) -> bool {
        match self {
            Self::Exactly(count) => count > number,
            Self::Endless => true,
        }
    }
}

impl FromStr for Count {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.parse() {
            Ok(count @ 1..=MAX_REQUESTS) => Ok(Self::Exactly(count)),
            _ if text == "endless" => Ok(Self::Endless),
            _ => invalid!("`{text}` is not a count of requests; write 1 to {MAX_REQUESTS}, or `endless`"),
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exactly(count) => count.fmt(f),
            Self::Endless => f.write_str("endless"),
        }
    }
}

written_as_text!(Count, "a number of requests, or \"endless\"");
