//! What every command that talks to a server starts with: a client, and the project that is meant.

use std::ops::Deref;
use std::path::Path;

use anyhow::{Result, bail};
use portbot_client::Client;
use portbot_model::api::{StateFilter, TaskFilter, TaskKind};

use crate::cli::config_file;
use crate::cli::connection::{Connection, git_setting};
use crate::cli::output::{self, Format};

/// A number with this many digits or more is read as a hash or a bug id, not as a task number.
const TASK_NUMBER_DIGITS: usize = 7;

#[derive(Clone, clap::Args)]
pub struct SessionArgs {
    #[command(flatten)]
    args: ProjectArgs,
    /// The branch, in a project that has several [default: the project's `branch`]
    #[arg(long, global = true, value_name = "NAME")]
    pub branch: Option<String>,
}

impl Deref for SessionArgs {
    type Target = ProjectArgs;

    fn deref(&self) -> &ProjectArgs {
        &self.args
    }
}

impl SessionArgs {
    pub async fn open(&self) -> Result<Session> {
        self.args.open_on(self.branch.as_deref()).await
    }
}

/// For a command whose `--branch` means something else.
#[derive(Clone, clap::Args)]
pub struct ProjectArgs {
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub connection: Connection,
    /// The project [default: `git config portbot.project`, the one in ./portbot.toml, or the server's only one]
    #[arg(long, global = true, env = "PORTBOT_PROJECT")]
    pub project: Option<String>,
}

pub struct Session {
    pub client: Client,
    pub project: String,
    pub json: bool,
}

impl ProjectArgs {
    /// The project that the user has named, by any means.
    pub fn named_project(&self) -> Option<String> {
        let configured = || Some(config_file::load(Path::new(config_file::DEFAULT_PATH)).ok()?.project.name);
        self.project.clone().or_else(|| git_setting("portbot.project")).or_else(configured)
    }

    pub async fn open_on(&self, branch: Option<&str>) -> Result<Session> {
        let client = self.connection.client()?.on_branch(branch);
        let project = match self.named_project() {
            Some(project) => project,
            None => {
                let names: Vec<String> = client.projects().await?.into_iter().map(|project| project.name).collect();
                match names.as_slice() {
                    [only] => only.clone(),
                    _ => bail!("the server has several projects; choose one with --project: {}", names.join(", ")),
                }
            }
        };
        Ok(Session { client, project, json: self.format.json })
    }
}

impl Session {
    /// Warns about each of `targets` that no worker serves.
    pub async fn warn_of_missing_workers(&self, project: &str, targets: impl Iterator<Item = &String>) -> Result<()> {
        let targets = Vec::from_iter(targets);
        for target in self.client.project(project).await?.targets {
            if target.workers == 0 && targets.contains(&&target.name) {
                output::warn(format!("no worker serves {} now, so its jobs will wait", target.name));
            }
        }
        Ok(())
    }

    /// Finds a task by its number, or by its origin's position or hash.
    pub async fn task_id(&self, text: &str, port: Option<&str>) -> Result<i64> {
        let is_number = text.starts_with('#') || text.len() < TASK_NUMBER_DIGITS;
        if let Some(id) = text.trim_start_matches('#').parse().ok().filter(|_| is_number) {
            return Ok(id);
        }
        let filter = TaskFilter {
            state: Some(StateFilter::All),
            kind: Some(TaskKind::Port),
            port: port.map(str::to_owned),
            commit: Some(text.to_owned()),
            ..TaskFilter::default()
        };
        match self.client.tasks(&self.project, &filter, None).await?.as_slice() {
            [task] => Ok(task.id),
            [] => bail!(
                "{text} has no such task; file one with `portbot task file {text} --port {}`",
                port.unwrap_or("PORT")
            ),
            several => {
                let ports: Vec<&str> = several.iter().filter_map(|task| task.port.as_deref()).collect();
                bail!("{text} has a task for several ports; choose one with --port: {}", ports.join(", "))
            }
        }
    }
}
