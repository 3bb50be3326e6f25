//! Views of a run, drawn from its events alone.

mod campaign;
mod failure;
pub(crate) mod html;
mod lanes;
mod perfetto;
mod terminal;
pub(crate) mod text;
mod timeline;
mod why;
pub(crate) mod words;

#[doc(hidden)]
pub use self::html::PAGE_START;
pub use self::terminal::Terminal;
pub use self::timeline::Timeline;
pub use self::words::Plain;
