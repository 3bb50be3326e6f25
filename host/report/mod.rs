//! Views of a run, drawn from its events alone.

mod terminal;
mod words;

pub use self::terminal::Terminal;
pub use self::words::Plain;
