//! `portbot disable`.

use anyhow::Result;
use portbot_results::lists::Change;

use crate::cli::exit::Exit;
use crate::cli::lists::PatchOptions;

/// Print a patch that skips one test on one target
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portbot disable cctest/test-api/Threading1 --target x87 --reason 'Times out.' --preset v8 | git am"
)]
pub struct Args {
    #[command(flatten)]
    options: PatchOptions,
    /// Say why, in the list and in the commit message
    #[arg(long)]
    reason: Option<String>,
    /// Cite this bug
    #[arg(long)]
    bug: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.options.print_patch(Change::Disable {
            reason: self.reason.as_deref().unwrap_or_default(),
            bug: self.bug.as_deref(),
        })
    }
}
