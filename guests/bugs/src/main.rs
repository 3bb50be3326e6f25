//! Shutdown bugs that real projects shipped, each beside its fix.
//!
//! `bugs.wasm NAME broken|fixed [ARGUMENT]` runs one of them. Each has a file in `suite`, and scenarios
//! in `examples/bugs`.

mod plumbing;
mod suite;

use std::env;
use std::process::ExitCode;

/// Which of a bug's two programs to run.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Variant {
    Broken,
    Fixed,
}

fn main() -> ExitCode {
    let mut arguments = env::args().skip(1);
    let program = arguments.next().and_then(|name| suite::find(&name));
    let outcome = match (program, arguments.next().as_deref()) {
        (Some(program), Some("broken")) => program(Variant::Broken),
        (Some(program), Some("fixed")) => program(Variant::Fixed),
        _ => {
            eprintln!("usage: bugs NAME broken|fixed [ARGUMENT]");
            suite::names().for_each(|name| eprintln!("  {name}"));
            return ExitCode::FAILURE;
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

/// What follows the variant on the command line.
fn argument() -> Option<String> {
    env::args().nth(3)
}
