//! Computes the ledger from a repository, with no server.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use portbot_git::Repo;
use portbot_ledger::{Commit, Entry, Ledger, Tips};
use portbot_model::config::Config;
use portbot_model::text::{count, truncate};

use crate::cli::source::Source;
use crate::cli::wording::commit_name;
use crate::cli::{ledger_cache, output};

/// Finds the tip of each port on a fork, and makes its commits readable through `source`.
pub async fn read_tips(config: &Config, source: &mut Source) -> Result<Tips> {
    let project = &config.project;
    let mut forks = BTreeMap::new();
    for (name, port) in config.ports.iter().filter(|(_, port)| port.is_fork()) {
        let fork =
            Source::open(port.repo.as_ref().unwrap_or(&project.repo), port.branch.as_ref().unwrap_or(&project.branch));
        let fork = fork.await.with_context(|| format!("cannot read the branch of port `{name}`"))?;
        source.repo.borrow_objects(&fork.repo)?;
        forks.insert(name.clone(), fork.tip);
    }
    Ok(Tips { upstream: source.tip, forks })
}

/// Reads the project's history from `source`, and that of each port on a fork, and prints any warnings.
pub async fn read_ledger(config: &Config, source: &mut Source) -> Result<Ledger> {
    let tips = read_tips(config, source).await?;
    let ledger = ledger_cache::read(config, &source.repo, &tips)?;
    ledger.warnings().iter().for_each(output::warn);
    Ok(ledger)
}

/// Reads the default branch, whose configuration is `trunk`, and finds what a branch in `repo` has taken from it.
pub async fn compare_with_trunk(ledger: &mut Ledger, repo: &Repo, trunk: &Config) -> Result<()> {
    let source = Source::open(&trunk.project.repo, &trunk.project.branch).await;
    let mut source = source.context("cannot read the default branch")?;
    if trunk.project.branch == "HEAD" && ledger.tips().is_some_and(|tips| tips.upstream == source.tip) {
        output::warn("this branch is checked out, so it passes for the default one; set `branch` in [project]");
        return Ok(());
    }
    let trunk = read_ledger(trunk, &mut source).await?;
    repo.borrow_objects(&source.repo)?;
    Ok(ledger.compare_with(repo, &trunk)?)
}

/// Says how many debts the baseline hides, if any.
pub fn print_older(debts: usize) -> Result<()> {
    if debts > 0 {
        output::line(format!(
            "The baseline hides {}; see them with `portbot scan --no-baseline`.",
            count(debts, "older debt")
        ))?;
    }
    Ok(())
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
