//! Why a guest could not be loaded.

use std::io;
use std::path::PathBuf;

use crate::scenario::Size;

/// A guest's file cannot be run.
#[derive(Debug, thiserror::Error)]
#[error("{} {problem}", path.display())]
pub struct LoadError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a guest's file. Each message ends with the next step.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// There is no such file.
    #[error("does not exist; check the path, or build the guest first")]
    Missing,
    /// It could not be read.
    #[error("cannot be read: {0}; give the path of a .wasm or .wat file")]
    Unreadable(io::Error),
    /// It has no contents.
    #[error("is empty; build the guest again")]
    Empty,
    /// It is over the limit.
    #[error("is larger than {0}; raise --max-guest-size if that is expected")]
    TooLarge(Size),
    /// It is some other kind of file.
    #[error(
        "is not WebAssembly; give a .wasm or .wat file, such as `cargo build --target wasm32-wasip2` makes"
    )]
    NotWasm,
    /// It is WebAssembly text with a mistake.
    #[error("is not valid WebAssembly text; correct it here: {0}")]
    Text(String),
    /// It stops before its own structure says that it should.
    #[error("is truncated after {0} bytes; copy or build it again")]
    Truncated(usize),
    /// It does not validate or compile.
    #[error(
        "is not valid WebAssembly for this host ({0}); build it again for wasm32-wasip1 or wasm32-wasip2"
    )]
    Invalid(String),
    /// It imports something that is not provided.
    #[error("imports `{0}`, which winddown does not provide; build it against only WASI and `winddown wit`")]
    UnknownImport(String),
    /// It imports something with another type than the one provided.
    #[error("does not fit this host ({0}); build it against only WASI and `winddown wit`")]
    Mismatch(String),
    /// It has no entry point.
    #[error(
        "is not a command, as it exports no `{0}`; build it as a program with a `main`, or call it as a plugin with --invoke"
    )]
    NotACommand(&'static str),
    /// It is an HTTP handler, and was given to something other than a server.
    #[error(
        "exports a `wasi:http` handler, which cannot be simulated or run as a command yet; use `winddown serve`"
    )]
    HttpHandler,
    /// It was given to a server, and is not an HTTP handler.
    #[error(
        "exports no `wasi:http/incoming-handler`; build it for the `wasi:http/proxy` world, or use `winddown run`"
    )]
    NotAHandler,
    /// It is written for Extism's calling convention.
    #[error(
        "is an Extism plugin, which winddown cannot load; describe its functions in WIT and build it as a component"
    )]
    Extism,
    /// A call in `invoke` does not fit the guest's exports.
    #[error("cannot be called as `{call}`: {reason}")]
    Call {
        /// The call.
        call: String,
        /// What is wrong with it.
        reason: String,
    },
    /// It needs WASI 0.3.
    #[error(
        "uses WASI 0.3 (`{0}`), which winddown does not run; build it for wasm32-wasip2 or wasm32-wasip1"
    )]
    Wasi03(String),
    /// It is a module that cannot be made a component.
    #[error("is a module that imports component interfaces, and cannot be adapted: {0}")]
    Unadaptable(String),
}
