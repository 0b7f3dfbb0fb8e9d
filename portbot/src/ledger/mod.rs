//! The commands that read a repository's history with no server.

mod init;
mod scan;

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use portbot_ledger::{Ledger, Repo, Tips};
use portbot_model::config::Config;

use crate::config_file::is_url;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find a repository's backends and write a portbot.toml for it
    #[command(after_help = init::EXAMPLES)]
    Init(init::Args),
    /// List what each port owes, from git alone
    #[command(after_help = scan::EXAMPLES)]
    Scan(scan::Args),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Init(args) => init::run(&args),
            Self::Scan(args) => scan::run(&args),
        }
        .map(|()| Exit::Yes)
    }
}

fn open(location: &str) -> Result<Repo> {
    if is_url(location) {
        bail!(
            "{location} is not a local repository; clone it and give the clone's path, or let `portbot serve` mirror it"
        );
    }
    let repo = Repo::open(location)?;
    repo.require_contents()?;
    Ok(repo)
}

/// Reads the project's history, and that of each port on a fork, and prints any warnings.
fn read_ledger(config: &Config) -> Result<Ledger> {
    let project = &config.project;
    let repo = open(&project.repo)?;
    let mut forks = BTreeMap::new();
    for (name, port) in config.ports.iter().filter(|(_, port)| port.is_fork()) {
        let fork_tip = || {
            let fork = open(port.repo.as_ref().unwrap_or(&project.repo))?;
            repo.borrow_objects(&fork)?;
            anyhow::Ok(fork.resolve(port.branch.as_ref().unwrap_or(&project.branch))?)
        };
        forks.insert(name.clone(), fork_tip().with_context(|| format!("cannot read the branch of port `{name}`"))?);
    }
    let (mut ledger, reading) = (Ledger::new(config), output::spinner("Reading the history"));
    ledger.update(&repo, &Tips { upstream: repo.resolve(&project.branch)?, forks })?;
    drop(reading);
    ledger.warnings().iter().for_each(output::warn);
    Ok(ledger)
}
