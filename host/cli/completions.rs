//! `winddown completions`.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use winddown::course::Language;
use winddown::scenario::{DiskModel, Policy, Restart};

use crate::{Command, console};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  winddown completions bash > ~/.local/share/bash-completion/completions/winddown
  winddown completions fish > ~/.config/fish/completions/winddown.fish
  winddown completions zsh > ~/.zfunc/_winddown")]
pub struct Completions {
    /// The shell that will read it
    shell: Shell,
}

impl Completions {
    pub fn execute(self) -> Result<u8> {
        // The generator panics if a write fails, and one to memory cannot.
        let mut script = Vec::new();
        let mut command = Command::command().mut_subcommands(|command| command.mut_args(with_words));
        clap_complete::generate(self.shell, &mut command, "winddown", &mut script);
        console::say(&String::from_utf8(script)?)?;
        Ok(0)
    }
}

/// The library parses these flags itself, so clap has to be told what to offer.
fn with_words(flag: Arg) -> Arg {
    let words = match flag.get_long() {
        Some("policy") => Policy::WORDS,
        Some("restart") => Restart::WORDS,
        Some("disk-model") => DiskModel::WORDS,
        Some("language") => Language::WORDS,
        Some("stop-signal") => &["TERM", "INT", "QUIT", "KILL"],
        Some("allow-net") => &["loopback", "all"],
        _ => return flag,
    };
    flag.value_parser(PossibleValuesParser::new(words))
}
