//! `portbot regressions`, `retry`, `bisect` and `blame`.

mod print;
mod rerun;

use anyhow::{Context, Result};
use portbot_model::api::{Action, FlakyFilter, GiveVerdict, RegressionFilter};

use crate::exit::Exit;
use crate::output;
use crate::runtime::block_on;
use crate::session::SessionArgs;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what broke, where, and since which commit
    #[command(
        after_help = "Examples:\n  portbot regressions --target x87 --only-here\n  portbot regressions 17\n  portbot regressions --flaky"
    )]
    Regressions(ListArgs),
    /// Run a commit again, from a clean build
    #[command(after_help = "Example:\n  portbot retry r34579 --target x87 --test jit/division --wait")]
    Retry(rerun::RetryArgs),
    /// Run a regression's suspects again, or look further back for a pass
    #[command(after_help = "Example:\n  portbot bisect 17 --from r34000")]
    Bisect(rerun::BisectArgs),
    /// Name a regression's culprit, whatever bisection found
    #[command(after_help = "Example:\n  portbot blame 17 r34579 --reason \"r34580 only exposed it\"")]
    Blame(BlameArgs),
}

#[derive(clap::Args)]
pub struct ListArgs {
    /// Show this one in full: its task's number, or its id
    #[arg(conflicts_with_all = ["target", "all", "only_here", "flaky", "search", "limit"])]
    regression: Option<String>,
    /// Only this target's
    #[arg(long)]
    target: Option<String>,
    /// Take in those that have ended
    #[arg(long)]
    all: bool,
    /// Only those that no other target has
    #[arg(long)]
    only_here: bool,
    /// List the flaky tests instead, with their rates
    #[arg(long, conflicts_with_all = ["all", "only_here"])]
    flaky: bool,
    /// Only those with these words in the title or in a test's id
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(clap::Args)]
pub struct BlameArgs {
    /// The regression's task number, or its id
    task: String,
    /// The culprit's position or hash
    commit: String,
    /// Why, for the task's timeline
    #[arg(long, default_value_t, hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    session: SessionArgs,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        block_on(async {
            match self {
                Self::Regressions(args) => args.run().await.map(|()| Exit::Yes),
                Self::Retry(args) => args.run().await,
                Self::Bisect(args) => args.run().await,
                Self::Blame(args) => args.run().await.map(|()| Exit::Yes),
            }
        })
    }
}

impl ListArgs {
    async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let (client, project, target, q) = (&session.client, &session.project, self.target, self.search);
        if let Some(id) = &self.regression {
            let regression = client.regression(project, id).await?;
            Ok(if session.json { output::json_lines([regression]) } else { print::detail(&regression) }?)
        } else if self.flaky {
            let tests = client.flaky_tests(project, &FlakyFilter { target, q }, self.limit).await?;
            Ok(if session.json { output::json_lines(tests) } else { print::flaky(&tests) }?)
        } else {
            let filter =
                RegressionFilter { target, q, all: Some(self.all), only_here: Some(self.only_here), task: None };
            let regressions = client.regressions(project, &filter, self.limit).await?;
            Ok(if session.json { output::json_lines(regressions) } else { print::list(&regressions) }?)
        }
    }
}

impl BlameArgs {
    async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let regression = session.client.regression(&session.project, &self.task).await?;
        let task = regression.task.with_context(|| match regression.port_task {
            Some(port) => {
                format!("it is put down to port task {port}; once that is done or waived, it gets a task of its own")
            }
            None => "it has no task yet; it gets one when the failure is confirmed".to_owned(),
        })?;
        let culprit = session.client.commit(&session.project, &self.commit).await?.commit;
        let verdict =
            GiveVerdict { tasks: vec![task], action: Action::Blame, text: self.reason, commit: Some(self.commit) };
        let tasks = session.client.give_verdict(&session.project, &verdict).await?;
        Ok(match session.json {
            true => output::json_lines(tasks),
            false => output::line(format!("Task {task} is blamed on {} {}", culprit.label(), culprit.title)),
        }?)
    }
}
