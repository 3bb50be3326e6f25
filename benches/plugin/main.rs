//! What a call into a plugin costs, and how many requests `serve` answers.
//!
//! `cargo bench --bench plugin` measures everything. Name `echo` or `serve` after `--` to measure only that.
//! `echo` compares with the libextism at the path in `EXTISM_LIB`, such as the one in PyPI's `extism-sys`.
//! `serve` needs `wrk`, and the Wasmtime 48 CLI in `WASMTIME` or on the `PATH`.

mod echo;
mod serve;
#[expect(dead_code, reason = "each benchmark uses a part of it")]
#[path = "../support/mod.rs"]
mod support;

fn main() {
    let parts: [(&str, fn()); _] = [("echo", echo::measure), ("serve", serve::measure)];
    parts.into_iter().filter(|(name, _)| support::is_selected(name)).for_each(|(_, measure)| measure());
}
