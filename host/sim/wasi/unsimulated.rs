//! UDP, which links so that guests that merely import it can start, and is denied when it is used.

use wasmtime::component::{Linker, Resource};
use wasmtime::{Result, bail};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily};

use super::Sim;
use crate::guest::State;
use crate::guest::bind::{Interface, delete};

/// None of these is ever made, so their methods can never be called.
enum Socket {}
enum Incoming {}
enum Outgoing {}

const METHODS: [(&str, &[&str]); 3] = [
    (
        "udp-socket",
        &[
            "start-bind",
            "finish-bind",
            "stream",
            "local-address",
            "remote-address",
            "address-family",
            "unicast-hop-limit",
            "set-unicast-hop-limit",
            "receive-buffer-size",
            "set-receive-buffer-size",
            "send-buffer-size",
            "set-send-buffer-size",
            "subscribe",
        ],
    ),
    ("incoming-datagram-stream", &["receive", "subscribe"]),
    ("outgoing-datagram-stream", &["check-send", "send", "subscribe"]),
];

pub(super) fn define(linker: &mut Linker<State<Sim>>) -> Result<()> {
    Interface::wasi(linker, "sockets/udp-create-socket")?.function(
        "create-udp-socket",
        |state, (_,): (IpAddressFamily,)| {
            state.context.not_simulated("UDP");
            Ok(Err::<Resource<Socket>, _>(ErrorCode::AccessDenied))
        },
    )?;

    let mut udp = Interface::wasi(linker, "sockets/udp")?;
    udp.resource::<Socket>("udp-socket", delete)?;
    udp.resource::<Incoming>("incoming-datagram-stream", delete)?;
    udp.resource::<Outgoing>("outgoing-datagram-stream", delete)?;
    for (resource, methods) in METHODS {
        for method in methods {
            udp.untyped().func_new(&format!("[method]{resource}.{method}"), |_, _, _, _| {
                bail!("there is no such socket")
            })?;
        }
    }
    Ok(())
}
