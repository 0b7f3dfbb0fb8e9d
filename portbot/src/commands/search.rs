//! `portbot search`.

use anyhow::Result;

use crate::cli::exit::Exit;
use crate::cli::output;
use crate::cli::session::SessionArgs;
use crate::cli::wording::name;

/// Search commits, tasks and tests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot search frame markers")]
pub struct Args {
    /// A position, a hash, a bug id, a test, or words
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let found = session.client.search(&session.project, &self.query.join(" ")).await?;
        let commits = found.commits.iter().map(|commit| ["commit".to_owned(), name(commit), commit.title.clone()]);
        let tasks =
            found.tasks.iter().map(|task| [format!("{} task", task.state), task.id.to_string(), task.title.clone()]);
        let rows: Vec<_> = commits
            .chain(tasks)
            .chain(found.tests.iter().map(|id| ["test".to_owned(), String::new(), id.clone()]))
            .collect();
        let any = !rows.is_empty();
        match (session.json, any) {
            (true, _) => output::json_lines([found])?,
            (false, true) => output::table(["KIND", "NAME", "TITLE"], rows)?,
            (false, false) => output::line("Nothing matches.")?,
        }
        Ok(any.into())
    }
}
