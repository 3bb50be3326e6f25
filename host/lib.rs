//! Runs WebAssembly guests and ends them well.
//!
//! A guest is told that it is about to be stopped, is held to a deadline that nothing can outlast,
//! and leaves a [record] of how it ended. Describe a run as a [`Scenario`], then play it in the
//! [real] world, or [simulate](sim) it:
//!
//! ```
//! use winddown::scenario::{Guest, Scenario};
//! use winddown::{Loader, real};
//!
//! let guest = Guest { send: vec!["TERM@ready".parse()?], ..Guest::new("guests/prebuilt/drain.wasm") };
//! let run = real::Run::new(&Scenario::from(guest), &Loader::default())?;
//! let outcome = run.start()?.wait(|events| println!("{events:?}"))?;
//! assert_eq!(outcome.status, 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! To call into a guest from your own program, see [`plugin`].
//!
//! The library installs no signal handler and never exits the process.
//!
//! [`Scenario`]: scenario::Scenario

#[cfg(all(feature = "cli", not(unix)))]
compile_error!(
    "the winddown command needs Unix signals, so on Windows use WSL; the library alone builds with \
     `default-features = false`"
);

// Public only so that the binary can reach it.
#[cfg(all(feature = "cli", unix))]
#[doc(hidden)]
pub mod course;
mod error;
pub mod fuzz;
mod guest;
mod lifecycle;
mod panics;
mod peer;
pub mod plugin;
mod private_folder;
pub mod real;
pub mod record;
pub mod report;
pub mod scenario;
mod signal;
pub mod sim;
pub mod test;

use std::borrow::Cow;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use wasmtime;

pub use crate::error::Error;
pub use crate::guest::{Compiling, LoadError, Loader, Problem, WIT_FILES};
pub use crate::lifecycle::Outcome;
pub use crate::signal::Signal;

#[cfg(doctest)]
#[doc = include_str!("../docs/guides/fuzzing.md")]
#[doc = include_str!("../docs/guides/plugins.md")]
mod guides {}

/// A panic on one thread must not stop the others from ending their guests, so poison is ignored.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `text`, or its first `bytes` and an ellipsis.
fn clipped(text: &str, bytes: usize) -> Cow<'_, str> {
    match text.floor_char_boundary(bytes) {
        end if end < text.len() => format!("{}…", &text[..end]).into(),
        _ => text.into(),
    }
}
