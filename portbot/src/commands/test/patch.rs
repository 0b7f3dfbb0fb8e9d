//! `portbot test patch`.

use anyhow::Result;
use portbot_model::api::*;

use crate::cli::output;
use crate::cli::session::Session;

/// Print the commit that enables a test on one target at the server's tip, or disables it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot test patch jit/inlining --target x87 | git am --keep-cr
  portbot test patch jit/frame-dump --target ppc64 --disable --reason 'The dump is wrong' --bug 4812")]
pub struct Args {
    /// The test's id, or a rule as it is written
    test: String,
    /// The target to change it for
    #[arg(long)]
    target: String,
    /// Disable it, in place of enabling it
    #[arg(long, requires = "reason")]
    disable: bool,
    /// Say why, in the list and in the commit message
    #[arg(long, requires = "disable")]
    reason: Option<String>,
    /// The bug that tracks it
    #[arg(long, requires = "disable")]
    bug: Option<String>,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { test, target, disable, reason, bug } = self;
        let query = ListPatchQuery { target, test, change: disable.then_some(ListChange::Disable), reason, bug };
        let patch = session.client.list_patch(&session.project, &query).await?;
        Ok(match session.json {
            true => output::json_lines([serde_json::json!({ "patch": String::from_utf8_lossy(&patch) })]),
            false => output::patch(&patch),
        }?)
    }
}
