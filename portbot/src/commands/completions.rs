//! `portbot completions`.

use crate::cli::output;

/// Print a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot completions bash > ~/.local/share/bash-completion/completions/portbot")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self, mut cli: clap::Command) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "portbot", &mut script);
        Ok(output::raw(script)?)
    }
}
