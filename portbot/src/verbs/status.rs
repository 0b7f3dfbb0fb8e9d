//! The overviews: `status`, `console`, `problems`, `workers` and `sync`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;
use portbot_model::text::{count, span, truncate};

use crate::exit::Exit;
use crate::output;
use crate::session::{SessionArgs, label};

pub async fn status(args: &SessionArgs) -> Result<()> {
    let client = args.connection.client()?;
    let projects = match args.named_project() {
        Some(project) => vec![client.project(&project).await?],
        None => client.projects().await?,
    };
    if args.format.json {
        return Ok(output::json_lines(projects)?);
    }
    for (index, project) in projects.iter().enumerate() {
        if index > 0 {
            output::line("")?;
        }
        print_project(project)?;
    }
    Ok(())
}

fn print_project(project: &ProjectSummary) -> Result<()> {
    output::line(match &project.tip {
        Some(tip) => format!("{} is at {}: {}", project.name, tip.label(), tip.title),
        None => format!("{}: its history has not been read yet", project.name),
    })?;
    if !project.ports.is_empty() {
        let row = |port: &PortSummary| {
            let oldest = port
                .oldest_debt
                .as_ref()
                .map_or("-".to_owned(), |debt| format!("{}, {}", debt.label(), span(port.lag_ms)));
            let lag = count(port.lag_commits, "commit");
            [
                port.name.clone(),
                port.owed.to_string(),
                label(port.caught_up_to.as_ref()),
                lag,
                oldest,
                port.drafts_ready.to_string(),
            ]
        };
        output::line("")?;
        output::table(
            ["PORT", "OWED", "CAUGHT UP TO", "BEHIND", "OLDEST DEBT", "DRAFTS READY"],
            project.ports.iter().map(row),
        )?;
    }
    if !project.targets.is_empty() {
        let row = |target: &TargetSummary| {
            let queue = format!("{} running, {} queued", target.running, target.queued);
            let stale = target.stale.as_ref().map(|why| format!("stale ({why})")).unwrap_or_default();
            [target.name.clone(), verdict(target.latest.as_ref()), label(target.latest_commit.as_ref()), queue, stale]
        };
        output::line("")?;
        output::table(["TARGET", "RESULT", "AT", "JOBS", ""], project.targets.iter().map(row))?;
    }
    project.warnings.iter().for_each(output::warn);
    Ok(())
}

fn verdict(cell: Option<&Cell>) -> String {
    match cell.map(|cell| (cell.status, cell.state, cell.counts.failures())) {
        None => "-".to_owned(),
        Some((None, state, _)) => state.to_string(),
        Some((Some(status), _, 0)) => status.to_string(),
        Some((Some(status), _, failures)) => format!("{status} ({failures})"),
    }
}

#[derive(clap::Args)]
pub struct ConsoleArgs {
    /// Start at this commit [default: the tip]
    #[arg(long, value_name = "COMMIT")]
    from: Option<String>,
    /// Show the branch that this port lives on
    #[arg(long)]
    port: Option<String>,
    /// Show this many commits
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: u32,
    #[command(flatten)]
    session: SessionArgs,
}

impl ConsoleArgs {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let filter = ConsoleFilter { port: self.port, from: self.from };
        let rows = session.client.console(&session.project, &filter, Some(self.limit)).await?;
        if session.json {
            return Ok(output::json_lines(rows)?);
        }
        let targets: BTreeSet<&str> = rows.iter().flat_map(|row| &row.cells).map(|cell| cell.target.as_str()).collect();
        let header: Vec<&str> =
            ["COMMIT"].into_iter().chain(targets.iter().copied()).chain(["OWED BY", "TITLE"]).collect();
        let line = |row: &ConsoleRow| {
            let cells = targets.iter().map(|target| verdict(row.cells.iter().find(|cell| cell.target == *target)));
            let owing: BTreeSet<&str> =
                row.ports.iter().filter(|mark| mark.state.is_open()).map(|mark| mark.port.as_str()).collect();
            let rest = [Vec::from_iter(owing).join(" "), truncate(&row.commit.title, 72).into_owned()];
            [row.commit.label()].into_iter().chain(cells).chain(rest).collect()
        };
        Ok(output::wide_table(&header, rows.iter().map(line))?)
    }
}

#[derive(clap::Args)]
pub struct SearchArgs {
    /// A position, a hash, a bug id, a test, or words
    #[arg(required = true)]
    query: Vec<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl SearchArgs {
    pub async fn run(self) -> Result<Exit> {
        let session = self.session.open().await?;
        let found = session.client.search(&session.project, &self.query.join(" ")).await?;
        let commits =
            found.commits.iter().map(|commit| ["commit".to_owned(), label(Some(commit)), commit.title.clone()]);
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

pub async fn problems(args: &SessionArgs) -> Result<()> {
    let session = args.open().await?;
    let problems = session.client.reference_problems(&session.project).await?;
    Ok(match (session.json, problems.is_empty()) {
        (true, _) => output::json_lines(problems),
        (false, true) => output::line("Every reference resolves."),
        (false, false) => output::table(
            ["COMMIT", "PROBLEM"],
            problems.into_iter().map(|found| [found.commit.label(), found.problem]),
        ),
    }?)
}

pub async fn workers(args: &SessionArgs) -> Result<()> {
    let workers = args.connection.client()?.workers().await?;
    let row = |worker: &WorkerInfo| {
        let offer = |offer: &Offer| match &offer.problem {
            Some(problem) => format!("not {} ({problem})", offer.target),
            None => offer.target.clone(),
        };
        let offers: BTreeSet<String> = worker.offers.iter().map(offer).collect();
        let state =
            if worker.online { "online".to_owned() } else { format!("last seen {}", output::time(worker.seen_at)) };
        let jobs: Vec<String> = worker.jobs.iter().map(i64::to_string).collect();
        [worker.name.clone(), state, jobs.join(" "), Vec::from_iter(offers).join(", ")]
    };
    Ok(match (args.format.json, workers.is_empty()) {
        (true, _) => output::json_lines(workers),
        (false, true) => output::line("No worker has been seen. Start one with `portbot worker`."),
        (false, false) => output::table(["WORKER", "STATE", "JOBS", "SERVES"], workers.iter().map(row)),
    }?)
}

pub async fn sync(args: &SessionArgs) -> Result<Exit> {
    let session = args.open().await?;
    let before = session.client.project(&session.project).await?.synced_at;
    let project = session.client.sync(&session.project).await?;
    match session.json {
        true => output::json_lines([&project])?,
        false => print_project(&project)?,
    }
    Ok((project.synced_at != before).into())
}
