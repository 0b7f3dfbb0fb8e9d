//! `portbot parity`: prints what a port lacks today.

use anyhow::{Context, Result, bail};
use portbot_git::Repo;
use portbot_ledger::parity_gaps;
use portbot_model::api::{FileTask, ParityGap, ParityState};
use portbot_model::text::{count, suggest, truncate};

use crate::cli::config_file::{ConfigSource, port_named};
use crate::cli::ledger::read_tips;
use crate::cli::output;
use crate::cli::print::tasks::print_tasks;
use crate::cli::session::SessionArgs;
use crate::cli::source::Source;

const EXAMPLES: &str = "\
Examples:
  portbot parity --port ppc64
  portbot parity --repo ~/v8 --preset v8 --port ppc64 --state stub --json
  portbot parity --port ppc64 --file emit_simd_mov";

/// List what a port lacks today, from git alone
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The port
    #[arg(long)]
    port: String,
    /// Read this repository [default: the project's]
    #[arg(long, value_name = "PATH|URL")]
    repo: Option<String>,
    /// Compare the ports at this revision [default: the project's branch]
    #[arg(long)]
    rev: Option<String>,
    /// List only what is in this state: missing or stub
    #[arg(long)]
    state: Option<ParityState>,
    /// File a task on the server for the gap with this name
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    #[command(flatten)]
    config: ConfigSource,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let (mut config, _) = self.config.load_branch(self.session.branch.as_deref(), self.repo.as_deref())?;
        config.project.branch = self.rev.clone().unwrap_or(config.project.branch);
        let port = port_named(&config, &self.port)?;
        let mut source = Source::open(&config.project.repo, &config.project.branch).await?;
        let tips = read_tips(&config, &mut source).await?;
        let comparing = output::spinner("Comparing the ports");
        let mut gaps = parity_gaps(&source.repo, &config, &tips, port)?;
        drop(comparing);
        gaps.retain(|gap| self.state.is_none_or(|state| state == gap.state));
        match &self.file {
            Some(name) => self.file_task(port, named(&gaps, name)?).await,
            None if self.session.format.json => Ok(output::json_lines(gaps)?),
            None => print_gaps(&source.repo, port, &gaps),
        }
    }

    async fn file_task(&self, port: &str, gap: &ParityGap) -> Result<()> {
        let session = self.session.open().await?;
        let filing = FileTask { commit: gap.since.to_string(), port: port.to_owned(), note: gap.note() };
        let task = session.client.file_task(&session.project, &filing).await?;
        if !task.state.is_open() {
            output::warn(format!(
                "its commit's task is {}; run `portbot task reopen {}` to open it",
                task.state, task.id
            ));
        }
        print_tasks(&[task], session.json)
    }
}

/// A numbered case may be named without its caption.
fn named<'a>(gaps: &'a [ParityGap], name: &str) -> Result<&'a ParityGap> {
    if gaps.is_empty() {
        bail!("the port lacks nothing, so there is no `{name}` to file");
    }
    let found = gaps.iter().find(|gap| gap.name == name || gap.name.split(" (").next() == Some(name));
    found.with_context(|| {
        format!("no gap is named `{name}`; {}", suggest(name, gaps.iter().map(|gap| gap.name.as_str())))
    })
}

fn print_gaps(repo: &Repo, port: &str, gaps: &[ParityGap]) -> Result<()> {
    if gaps.is_empty() {
        return Ok(output::line(format!("Found nothing that other ports implement and {port} lacks."))?);
    }
    let row = |gap: &ParityGap| {
        let commit = repo.commit(gap.since)?;
        let since =
            format!("{} {}", gap.since.short(), truncate(commit.message.lines().next().unwrap_or_default(), 50));
        Ok([gap.state.to_string(), gap.kind.to_string(), gap.name.clone(), gap.ports.join(", "), since])
    };
    output::table(["STATE", "KIND", "NAME", "IN", "SINCE"], gaps.iter().map(row).collect::<Result<Vec<_>>>()?)?;
    Ok(output::line(format!("\n{port} has {}. Add --file NAME to file a task for one.", count(gaps.len(), "gap")))?)
}
