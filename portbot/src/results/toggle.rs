//! `portbot disable` and `portbot enable`.

use anyhow::Result;
use jiff::Timestamp;
use portbot_ledger::{ListRequest, list_patch};
use portbot_results::lists::Change;
use serde_json::json;

use super::list_options::{PlatformOptions, ProjectOptions};
use crate::exit::Exit;
use crate::output::{self, Format};

/// Print a patch that skips one test on one target
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portbot disable cctest/test-api/Threading1 --target x87 --reason 'Times out.' --preset v8 | git am"
)]
pub struct Disable {
    #[command(flatten)]
    common: Common,
    /// Say why, in the list and in the commit message
    #[arg(long)]
    reason: Option<String>,
    /// Cite this bug
    #[arg(long)]
    bug: Option<String>,
}

/// Print a patch that enables one test again on one target, and on no other
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  portbot enable cctest/test-cpu-profiler/Inlining --target x87 --preset v8 | git am"
)]
pub struct Enable {
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Common {
    /// The test, as `portbot disabled` or a result names it
    test: String,
    #[command(flatten)]
    platform: PlatformOptions,
    #[command(flatten)]
    project: ProjectOptions,
    /// Make the patch for this commit [default: the configuration's branch]
    #[arg(long, value_name = "REV")]
    onto: Option<String>,
    /// Edit this list, given from the repository's root
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    #[command(flatten)]
    format: Format,
}

impl Disable {
    pub fn run(self) -> Result<Exit> {
        self.common
            .run(Change::Disable { reason: self.reason.as_deref().unwrap_or_default(), bug: self.bug.as_deref() })
    }
}

impl Enable {
    pub fn run(self) -> Result<Exit> {
        self.common.run(Change::Enable)
    }
}

impl Common {
    fn run(&self, change: Change) -> Result<Exit> {
        let (config, repo, onto) = self.project.open(self.onto.as_deref())?;
        let (test, target, platform) = (&self.test, &self.platform.target, &self.platform.resolve(Some(&config))?);
        let request = ListRequest { onto, test, target, platform, change, file: self.file.as_deref() };
        let patch = list_patch(&repo, &config.lists, &request, Timestamp::now().as_millisecond())?;
        if self.format.json {
            output::json_lines([json!({"test": test, "target": target, "onto": onto, "patch": patch})])?;
        } else {
            output::patch(patch.as_bytes())?;
        }
        Ok(Exit::Yes)
    }
}
