//! `winddown completions`.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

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
        clap_complete::generate(self.shell, &mut Command::command(), "winddown", &mut script);
        console::say(&String::from_utf8(script)?)?;
        Ok(0)
    }
}
