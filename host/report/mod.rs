//! Views of a run, drawn from its events alone.

mod campaign;
mod failure;
mod terminal;
mod why;
pub(crate) mod words;

pub use self::terminal::Terminal;
pub use self::words::Plain;
