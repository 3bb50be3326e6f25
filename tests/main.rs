//! Tests through the binary and the public API, linked as one target.

mod lifecycle;
mod support;
