//! Tests through the binary and the public API, linked as one target.

mod conformance;
mod disk;
mod lifecycle;
mod restarts;
mod scenarios;
mod sim;
mod support;
