//! `portbot today`.

use anyhow::Result;
use portbot_model::api::{Task, Today, TodayFilter};

use crate::cli::output;
use crate::cli::print::regressions;
use crate::cli::print::tasks::print_tasks;
use crate::cli::session::SessionArgs;

/// Show what waits for you: new regressions on your ports, your claims, ready drafts and new debts
///
/// Your ports are those whose `owners` name your token. It covers every branch, unless you name one.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  portbot today\n  portbot today --port x87")]
pub struct Args {
    /// This port, in place of those that you own
    #[arg(long)]
    port: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let client = self.session.connection.client()?;
        let branch = self.session.branch.clone();
        let project =
            if branch.is_some() { Some(self.session.open().await?.project) } else { self.session.named_project() };
        let all = client.today(&TodayFilter { project, branch, port: self.port }).await?;
        if self.session.format.json {
            return Ok(output::json_lines(all)?);
        }
        let place =
            |it: &Today| if all.len() > 1 { format!("{} ({}): ", it.project, it.branch) } else { String::new() };
        output::line(Today::introduction(&all, &client.whoami().await?.name))?;
        for today in all.iter().filter(|today| !today.regressions.is_empty()) {
            output::line(format!("\n{}New regressions", place(today)))?;
            regressions::list(&today.regressions)?;
        }
        all.iter().try_for_each(|it| section(place(it) + "Claimed by you", &it.claims, 0))?;
        all.iter().try_for_each(|it| section(place(it) + "Ready drafts", &it.drafts, it.draft_count))?;
        all.iter().try_for_each(|it| section(place(it) + "New debts", &it.debts, it.debt_count))?;
        if all.iter().all(Today::is_empty) {
            output::line("\nNothing waits for you.")?;
        }
        all.iter().for_each(|today| today.warnings.iter().for_each(|warning| output::warn(place(today) + warning)));
        Ok(())
    }
}

/// `tasks` are the first of `total`.
fn section(heading: String, tasks: &[Task], total: u32) -> Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    output::line(format!("\n{heading}"))?;
    print_tasks(tasks, false)?;
    if let more @ 1.. = (total as usize).saturating_sub(tasks.len()) {
        output::line(format!("and {more} more; `portbot task list` has them all"))?;
    }
    Ok(())
}
