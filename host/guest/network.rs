//! Which addresses a guest may use, in either world.

use std::net::{IpAddr, SocketAddr};

use super::Context;
use crate::scenario::Net;

/// What a guest wants an address for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Bind,
    Listen,
    /// Connecting to it, or exchanging datagrams with it.
    Reach,
}

pub(crate) fn permits(allowed: &[Net], purpose: Purpose, address: SocketAddr) -> bool {
    // Every outgoing socket is bound like this, and it reaches nobody until it listens or connects.
    let is_anonymous =
        matches!(purpose, Purpose::Bind) && address.ip().is_unspecified() && address.port() == 0;
    allowed.iter().any(|net| is_anonymous || net.covers(address))
}

impl Context {
    /// Whether the guest may use `address`. If not, that is recorded with the grant that it needs.
    pub(crate) fn may_use(&mut self, allowed: &[Net], purpose: Purpose, address: SocketAddr) -> bool {
        let permitted = permits(allowed, purpose, address);
        if !permitted {
            let what = match purpose {
                Purpose::Bind | Purpose::Listen => format!("listening on {address}"),
                Purpose::Reach => format!("connecting to {address}"),
            };
            self.deny(&what, Some(Net::needed_for(address)));
        }
        permitted
    }

    /// A query can carry data anywhere, so only names that need none are looked up without `all`.
    pub(crate) fn may_look_up(&mut self, allowed: &[Net], name: &str) -> bool {
        let is_local = name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        let permitted = is_local || allowed.contains(&Net::All);
        if !permitted {
            self.deny(&format!("looking up {name}"), Some(Net::All));
        }
        permitted
    }
}
