//! What a call into a plugin costs, and how many requests `serve` answers.

pub mod echo;
pub mod serve;
