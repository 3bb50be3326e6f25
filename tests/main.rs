//! Tests through the binary and the public API, linked as one target.

mod disk;
mod lifecycle;
mod sdk;
mod support;
