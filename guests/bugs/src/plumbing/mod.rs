//! What the programs share. None of their bugs is in here.

pub mod files;
pub mod http;
pub mod lock;
pub mod log;
pub mod topic;
