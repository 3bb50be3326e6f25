//! Signals, cleanup hooks and graceful drains for `wasm32-wasip2` guests that run under winddown.
//!
//! # A blocking guest
//!
//! ```no_run
//! use std::time::Duration;
//! use winddown_sdk::{Signal, Signals, Work, process};
//!
//! let stop = Signals::new(Signal::STOP);
//! while stop.sleep(Duration::from_secs(1)).is_none() {
//!     let job = Work::begin("nightly job");
//!     // A signal that comes now waits until the job is done.
//!     job.finish();
//! }
//! process::exit(0);
//! ```
//!
//! # An async guest
//!
//! [`run`] ends the guest when no referenced [`Task`] and no [`Work`] is left, or after a signal or a
//! fault. Every such ending takes the same steps:
//!
//! 1. [`stopping`] resolves, so servers stop accepting and [`time::every`] stops repeating.
//! 2. If the guest asked for a [`drain`], its referenced tasks and its work get to finish.
//! 3. Referenced tasks that are still running are cancelled.
//! 4. The [cleanup hooks](on_cleanup) run, last registered first.
//! 5. The guest dies by the signal, or runs its [exit listeners](process::on_exit) and exits.
//!
//! ```no_run
//! use std::time::Duration;
//! use winddown_sdk::{drain, on_cleanup, run, time};
//!
//! run(async {
//!     drain();
//!     on_cleanup("remove the spool", async |_cause| Ok(std::fs::remove_dir_all("spool")?));
//!     time::every("poll", Duration::from_secs(1), async || Ok(std::fs::create_dir_all("spool")?));
//!     Ok(())
//! })
//! ```
//!
//! # Panics
//!
//! A panic is a trap. The guest ends at once with status 134, and no hook, listener or destructor runs.
//! Return an error to get an orderly end.

pub mod checks;
mod cleanup;
mod drain;
mod errors;
mod event_loop;
mod future;
pub mod http;
mod inbox;
mod lock;
pub mod net;
mod origin;
pub mod process;
mod registry;
mod scheduler;
mod shutdown;
mod signal;
mod task;
pub mod time;
mod work;

/// The reactor underneath [`run`]. Its sockets and streams work in any task.
pub use wstd;

pub use self::cleanup::{Cleanup, on_cleanup};
pub use self::drain::{Drain, drain};
pub use self::errors::{Error, Failure, Result, on_error, on_task_error};
pub use self::event_loop::{on_idle, run};
pub use self::future::yield_now;
pub use self::inbox::on_signal;
pub use self::lock::{Lock, LockError, LockGuard};
pub use self::registry::{Registration, Scoped};
pub use self::shutdown::{Cause, Ending, after_signal, fail, is_stopping, stop, stopping, until_stopping};
pub use self::signal::{Signal, Signals};
pub use self::task::{Task, spawn};
pub use self::work::Work;

mod bindings {
    wit_bindgen::generate!({
        world: "imports",
        with: { "wasi:io/poll@0.2.0": wasip2::io::poll },
    });

    pub(crate) use winddown::lifecycle::{checks, locks, process, signals, work};
}

/// Writes a line to standard error. `eprintln!` would panic if it is closed, and so skip the cleanup.
fn log(line: std::fmt::Arguments<'_>) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}
