//! Computes the ledger from a local repository, with no server.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use portbot_git::Repo;
use portbot_ledger::{Commit, Entry, Ledger, Tips};
use portbot_model::config::Config;
use portbot_model::text::truncate;

use crate::cli::config_file::is_url;
use crate::cli::output;
use crate::cli::wording::commit_name;

pub fn open_repo(location: &str) -> Result<Repo> {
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
pub fn read_ledger(config: &Config) -> Result<Ledger> {
    let project = &config.project;
    let repo = open_repo(&project.repo)?;
    let mut forks = BTreeMap::new();
    for (name, port) in config.ports.iter().filter(|(_, port)| port.is_fork()) {
        let fork_tip = || {
            let fork = open_repo(port.repo.as_ref().unwrap_or(&project.repo))?;
            repo.borrow_objects(&fork)?;
            anyhow::Ok(fork.resolve(port.branch.as_ref().unwrap_or(&project.branch))?)
        };
        forks.insert(name.clone(), fork_tip().with_context(|| format!("cannot read the branch of port `{name}`"))?);
    }
    let mut ledger = Ledger::new(config);
    let reading = output::spinner("Reading the history");
    ledger.update(&repo, &Tips { upstream: repo.resolve(&project.branch)?, forks })?;
    drop(reading);
    ledger.warnings().iter().for_each(output::warn);
    Ok(ledger)
}

pub fn origin_name(ledger: &Ledger, entry: &Entry) -> String {
    let name = |commit: &Commit| commit_name(commit.sha, commit.position.map(u64::from), commit.landing);
    ledger.commit(entry.origin).map(name).unwrap_or_default()
}

/// An entry's origin, as a label and a title.
pub fn heading(ledger: &Ledger, entry: &Entry) -> String {
    let title = ledger.commit(entry.origin).map_or("", |commit| &commit.title);
    format!("{} {}", origin_name(ledger, entry), truncate(title, 72))
}
