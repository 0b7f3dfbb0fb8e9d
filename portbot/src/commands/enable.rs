//! `portbot enable`.

use anyhow::Result;
use portbot_results::lists::Change;

use crate::cli::exit::Exit;
use crate::cli::lists::PatchOptions;

/// Print a patch that enables one test again on one target, and on no other
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portbot enable cctest/test-cpu-profiler/Inlining --target x87 --preset v8 | git am"
)]
pub struct Args {
    #[command(flatten)]
    options: PatchOptions,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        self.options.print_patch(Change::Enable)
    }
}
