//! Holds a changed configuration against its repositories, before a reload puts it in force.
//!
//! Only what has changed is checked, so an upstream that is away does not hold up an edit to something else.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use portbot_ledger::glob_set;
use portbot_model::Sha;
use portbot_model::config::Config;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{Revision, fetch_branch, git, require_contents, resolve_setting};
use crate::project::Project;

/// A glob, with the table that has it and the port on whose branch it is looked for.
#[derive(PartialEq)]
struct Glob<'a> {
    table: String,
    fork: Option<&'a str>,
    text: &'a str,
}

/// `old` is the same project under the configuration in force.
pub async fn check_change(new: &Project, old: Option<&Project>) -> Result<()> {
    // The two share a mirror.
    let _syncing = old.unwrap_or(new).syncing.lock().await;
    require_contents(new).await?;
    let preset = new.config.project.preset.as_deref().map(Config::preset).transpose()?;
    // A preset also knows of ports and layouts that this repository never had.
    let known: Vec<Glob<'_>> = old.map(|old| &old.config).into_iter().chain(&preset).flat_map(globs).collect();
    let is_new = |glob: &Glob<'_>| !known.iter().any(|it| (&it.table, it.text) == (&glob.table, glob.text));
    let forks = new.config.ports.iter().filter(|(_, port)| port.is_fork()).map(|(name, _)| Some(name.as_str()));
    for fork in [None].into_iter().chain(forks) {
        let (repo, branch) = new.source(fork);
        let tip = match old.filter(|old| old.source(fork) == (repo, branch)) {
            Some(_) => new.mirror.last_fetched(Revision::branch_first(repo, branch)).await,
            None => Some(fetch_branch(new, fork).await?),
        };
        let globs = globs(&new.config).filter(|glob| glob.fork == fork && is_new(glob));
        if let Some(tip) = tip {
            check_globs(new, tip, globs.collect()).await?;
        }
    }
    match old.filter(|old| old.source(None) == new.source(None)) {
        Some(old) => check_settings(new, old).await,
        None => Ok(()),
    }
}

fn globs(config: &Config) -> impl Iterator<Item = Glob<'_>> {
    let ports = config.ports.iter().flat_map(|(name, port)| {
        let fork = port.is_fork().then_some(name.as_str());
        port.files.iter().map(move |text| Glob { table: format!("[ports.{name}]"), fork, text })
    });
    let lists = config.lists.iter().flat_map(|list| &list.files);
    ports.chain(lists.map(|text| Glob { table: "[[lists]]".to_owned(), fork: None, text }))
}

/// A glob may be for a folder that has since moved, so one that the tip does not match is looked for in the history.
async fn check_globs(project: &Project, tip: Sha, globs: Vec<Glob<'_>>) -> Result<()> {
    let mut unmatched: Vec<_> = globs.into_iter().map(|glob| (glob_set(&[glob.text.to_owned()]), glob)).collect();
    let tip = tip.to_string();
    let at_tip = ["ls-tree", "-r", "-z", "--name-only", &tip];
    let ever = ["log", "-z", "--name-only", "--format=", "--no-renames", "--diff-filter=D", &tip];
    for listing in [&at_tip[..], &ever] {
        if unmatched.is_empty() {
            break;
        }
        let mut git = git::command(project.mirror.path()).args(listing).stdout(Stdio::piped()).spawn()?;
        let mut paths = BufReader::new(git.stdout.take().expect("piped")).split(0);
        while !unmatched.is_empty()
            && let Some(path) = paths.next_segment().await?
        {
            unmatched.retain(|(matcher, _)| !matcher.is_match(&*String::from_utf8_lossy(&path)));
        }
        ensure!(unmatched.is_empty() || git.wait().await?.success(), "git cannot list the files of {tip}");
    }
    if let Some((_, Glob { table, text, .. })) = unmatched.first() {
        bail!("`{text}`, in `files` of {table}, matches no file that the branch has ever had; correct it or remove it");
    }
    Ok(())
}

async fn check_settings(new: &Project, old: &Project) -> Result<()> {
    let Some(history) = old.history() else { return Ok(()) };
    let (now, before) = (&new.config.project, &old.config.project);
    for (key, now, before) in [("start", &now.start, &before.start), ("baseline", &now.baseline, &before.baseline)] {
        if let Some(rev) = now.as_ref().filter(|_| now != before) {
            resolve_setting(new, &history.ledger, rev).await.with_context(|| format!("`{key}`"))?;
        }
    }
    Ok(())
}
