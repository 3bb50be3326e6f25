//! The `winddown` command: parsing and printing over the library.

mod audience;
mod completions;
mod console;
mod demo;
mod flags;
mod fuzz;
mod junit;
mod loading;
mod progress;
mod recorder;
mod replay;
mod report;
mod run;
mod schema;
mod serve;
mod signals;
mod test;
mod tidy;
mod views;
mod whole;
mod wit;

use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// A simulated execution makes hundreds of small allocations, which cost a sixth of its time with glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// winddown itself could not do the job. Guests rarely use it, which is why `env` and Docker do.
const FAILED: u8 = 125;

/// Runs WebAssembly guests and ends them well
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Examples:
  winddown demo tour
  winddown run app.wasm --dir data::/data --grace 5s
  winddown fuzz app.wasm --dir data::/data
  winddown help run"
)]
enum Command {
    /// Run a guest or a scenario, and hold each guest to its deadline when it is stopped
    Run(Box<run::Run>),
    /// Serve a wasi:http component, replace it on HUP, and drain it on a stop
    Serve(Box<serve::Serve>),
    /// Play scenario files and check their expectations
    Test(Box<test::Test>),
    /// Find a guest's shutdown bugs, by trying every signal, kill, power loss and error at every point
    Fuzz(Box<fuzz::Fuzz>),
    /// Run a finding again and explain it
    Replay(replay::Replay),
    /// Play the lessons, each of which shows a shutdown bug beside its fix
    Demo(demo::Demo),
    /// Show a record or a finding as a timeline
    Report(report::Report),
    /// Write the WIT package that guests import, with its dependencies
    Wit(wit::Wit),
    /// Print the JSON Schema of scenario files, for editors
    Schema(schema::Schema),
    /// Print a script that completes commands and flags in your shell
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    let command = match Command::try_parse() {
        Ok(command) => command,
        Err(usage) => {
            let _ = usage.print();
            return if usage.use_stderr() { FAILED.into() } else { ExitCode::SUCCESS };
        }
    };
    if let Ok(filter) = EnvFilter::try_from_env("WINDDOWN_LOG") {
        tracing_subscriber::fmt().with_env_filter(filter).with_writer(|| console::Log).init();
    }
    signals::prepare_process();
    let result = match command {
        Command::Run(run) => run.execute(),
        Command::Serve(serve) => serve.execute(),
        Command::Test(test) => test.execute(),
        Command::Fuzz(fuzz) => fuzz.execute(),
        Command::Replay(replay) => replay.execute(),
        Command::Demo(demo) => demo.execute(),
        Command::Report(report) => report.execute(),
        Command::Wit(wit) => wit.execute(),
        Command::Schema(schema) => schema.execute(),
        Command::Completions(completions) => completions.execute(),
    };
    let status = result.unwrap_or_else(|error| {
        tidy::undisturbed(|| console::error(&error));
        FAILED
    });
    console::flush();
    tidy::undisturbed(|| status.into())
}
