//! What both worlds share about a guest: loading it, limiting it, tracking what it holds, and the
//! interfaces that do not depend on where it runs.

mod adapt;
mod authorship;
pub(crate) mod bind;
mod cache;
mod context;
mod descriptors;
mod embedding;
mod error;
pub(crate) mod http;
mod inspect;
mod io;
pub(crate) mod ledger;
mod library;
pub(crate) mod limits;
mod listing;
mod load;
mod memory;
pub(crate) mod network;
mod polling;
mod preview_1;
mod printer;
mod program;
mod provisions;
mod symbols;
mod wave;
mod wit;
mod workload;

pub(crate) use self::context::{Context, Run, Vitals, label};
pub(crate) use self::embedding::Embedding;
pub use self::error::{LoadError, Problem};
pub(crate) use self::library::{Exports, hear_signals};
pub(crate) use self::listing::Listing;
pub use self::load::{Compiling, Loader};
pub(crate) use self::load::{Source, engine_config};
pub(crate) use self::polling::{AgeOf, Makers, Neighbours, Touch};
pub(crate) use self::preview_1::poll_oneoff;
pub(crate) use self::printer::Printer;
pub(crate) use self::program::{DiedBy, Program, State, World, before_wait, cause_of};
pub(crate) use self::provisions::{Provisions, locate};
pub use self::wit::WIT_FILES;
pub(crate) use self::wit::{Hooks, Reason};
