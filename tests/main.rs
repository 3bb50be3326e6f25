//! Tests through the binary and the public API, linked as one target.

mod bad_input;
mod bugs;
mod cache;
mod conformance;
mod demo;
mod exits;
mod explain;
mod fuzz;
mod grants;
mod kills;
mod library;
mod lifecycle;
mod limits;
mod locks;
mod manual;
mod mishaps;
#[cfg(unix)]
mod os_signals;
mod plugins;
mod records;
mod restarts;
mod scenarios;
mod sdk;
#[cfg(unix)]
mod serve;
mod sim;
mod supervision;
mod support;
mod testing;
mod timelines;
#[cfg(target_os = "linux")]
mod unruly;
mod wit;
