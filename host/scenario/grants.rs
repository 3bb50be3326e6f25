//! What a guest is given: folders, variables and the network.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::str::FromStr;

use super::InvalidSetting;
use super::text::{invalid, suggest, written_as_text};

/// A host folder and the path at which the guest sees it: `HOST::GUEST`, or one path for both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dir {
    /// The folder on the host.
    pub host: PathBuf,
    /// Its path in the guest.
    pub guest: String,
}

impl FromStr for Dir {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.split_once("::").unwrap_or((text, text)) {
            ("", _) | (_, "") => invalid!("`{text}` lacks a path; write HOST::GUEST, such as `data::/data`"),
            // The first would be stored as `a:::b`, which reads as another folder. The second is Docker's spelling.
            (host, _) if host.ends_with(':') || (cfg!(unix) && host == text && text.contains(":/")) => {
                invalid!("`{text}` has one colon; write HOST::GUEST, such as `data::/data`")
            }
            (host, guest) => Ok(Self { host: host.into(), guest: guest.into() }),
        }
    }
}

impl fmt::Display for Dir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", self.host.display(), self.guest)
    }
}

written_as_text!(Dir, "a folder as \"HOST::GUEST\"");

/// An environment variable: `NAME=VALUE`, or `NAME` to pass on the host's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The variable's name.
    pub name: String,
    /// Its value, or `None` for the host's.
    pub value: Option<String>,
}

impl FromStr for Variable {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value))) {
            ("", _) => invalid!("`{text}` lacks a name; write NAME=VALUE"),
            (name, value) => Ok(Self { name: name.into(), value: value.map(Into::into) }),
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

written_as_text!(Variable, "a variable as \"NAME=VALUE\"");

/// Addresses that a guest may listen on and connect to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Net {
    /// `all`: every address, and looking up names.
    All,
    /// `loopback`: this machine's loopback addresses.
    Loopback,
    /// `10.0.0.5`: every port of one address.
    Host(IpAddr),
    /// `0.0.0.0:8080`: one port of one address.
    Port(SocketAddr),
}

impl Net {
    pub(crate) fn covers(self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        match self {
            Self::All => true,
            Self::Loopback => ip.is_loopback(),
            Self::Host(host) => host == ip,
            Self::Port(port) => port.ip() == ip && port.port() == address.port(),
        }
    }

    /// The grant to advise for an address that was refused.
    pub(crate) fn needed_for(address: SocketAddr) -> Self {
        match address {
            _ if Self::Loopback.covers(address) => Self::Loopback,
            _ if address.port() == 0 => Self::Host(address.ip()),
            _ => Self::Port(address),
        }
    }
}

impl FromStr for Net {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        match text {
            "all" => Ok(Self::All),
            "loopback" => Ok(Self::Loopback),
            _ => text.parse().map(Self::Host).or_else(|_| text.parse().map(Self::Port)).or_else(|_| {
                let advice = suggest(text, &["loopback", "all", "IP", "IP:PORT"]);
                invalid!("`{text}` is not a network grant; {advice}")
            }),
        }
    }
}

impl fmt::Display for Net {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Loopback => f.write_str("loopback"),
            Self::Host(host) => host.fmt(f),
            Self::Port(port) => port.fmt(f),
        }
    }
}

written_as_text!(Net, "\"loopback\", \"all\", an IP address, or one with a port");

/// A server that a plugin may send HTTP requests to: `HOST` for port 80, or `HOST:PORT`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HttpHost {
    name: String,
    port: u16,
}

impl FromStr for HttpHost {
    type Err = InvalidSetting;

    fn from_str(text: &str) -> Result<Self, InvalidSetting> {
        let host = text.parse::<http::uri::Authority>().ok().and_then(|authority| {
            // Anything else around the name, such as a user's, could hide which host is meant.
            let port = match text.strip_prefix(authority.host()).filter(|_| !text.contains(['*', ',']))? {
                "" => 80,
                rest => rest.strip_prefix(':')?.parse().ok()?,
            };
            Some(Self { name: authority.host().to_ascii_lowercase(), port })
        });
        match host.filter(|host| !host.name.is_empty()) {
            Some(host) => Ok(host),
            None => {
                invalid!(
                    "`{text}` is not a host; write one HOST or HOST:PORT, with no scheme, path or wildcard"
                )
            }
        }
    }
}

impl fmt::Display for HttpHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.name, self.port)
    }
}

/// The innermost of a guest's folders that holds `path`, and the path from there.
pub(crate) fn locate<'f, T>(folders: impl Iterator<Item = (&'f str, T)>, path: &str) -> Option<(T, &str)> {
    // A guest starts at its root, so a path means the same with or without these.
    fn rooted(path: &str) -> &str {
        Some(path.trim_start_matches("./").trim_matches('/')).filter(|path| *path != ".").unwrap_or_default()
    }
    let beneath = |(folder, value)| match (rooted(folder), rooted(path).strip_prefix(rooted(folder))?) {
        (_, "") => Some((value, ".")),
        ("", relative) => Some((value, relative)),
        (_, relative) => Some((value, relative.strip_prefix('/')?.trim_start_matches('/'))),
    };
    folders.filter_map(beneath).min_by_key(|(_, relative)| if *relative == "." { 0 } else { relative.len() })
}
