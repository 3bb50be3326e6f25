//! Tests through the binary and the public API, linked as one target.

mod bad_input;
mod cache;
mod disk;
mod exits;
mod explain;
mod grants;
mod kills;
mod library;
mod lifecycle;
mod limits;
#[cfg(unix)]
mod os_signals;
mod records;
mod sdk;
mod support;
mod wit;
