//! Bindings for the lifecycle interface, sharing their pollables with the `wasip2` crate.

wit_bindgen::generate!({
    path: "../../wit",
    world: "imports",
    with: { "wasi:io/poll@0.2.0": wasip2::io::poll },
});

pub use winddown::lifecycle::{checks, locks, process, signals, work};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/reference/sdk.md")]
mod manual {}
