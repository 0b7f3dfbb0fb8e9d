//! Copies the commits that tasks name into the database, where they outlast a force push and are backed up.
//!
//! It cannot wait for the force push: by the time that is seen, a local repository may have deleted the commit.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use portbot_model::Sha;

use crate::project::Project;
use crate::store::CommitContent;
use crate::tasks::Snapshot;
use crate::views::diffs;
use crate::{App, Error, Result};

/// Events come in bursts, and one pass serves them all.
const SETTLE: Duration = Duration::from_millis(200);
/// How often a commit that could not be read is tried again.
const RECHECK: Duration = Duration::from_secs(600);

/// Runs until the server stops. Every server does it, since only one's mirror may still have a commit.
pub async fn keep_saved(app: App, project: Arc<Project>) {
    let mut events = app.store.signals().facts(project.name()).subscribe();
    let rounds = async {
        loop {
            let mut handled = None;
            let passes = async {
                loop {
                    // A failure is logged where it is made, and the next pass tries again.
                    let _ = save_new(&app, &project, &mut handled).await;
                    let _ = events.changed().await;
                    tokio::time::sleep(SETTLE).await;
                }
            };
            let _ = tokio::time::timeout(RECHECK, passes).await;
        }
    };
    app.stopping.run_until_cancelled(rounds).await;
}

/// `handled` are the commits that are saved or could not be read.
async fn save_new(app: &App, project: &Project, handled: &mut Option<HashSet<Sha>>) -> Result<()> {
    let named = named_commits(&Snapshot::read(app, project).await?);
    let handled = match handled {
        Some(handled) => handled,
        None => handled.insert(app.store.read().await?.commits_with_content(project.name()).await?),
    };
    for sha in named {
        if !handled.contains(&sha)
            && let Ok(content) = read_with_diff(project, sha).await
        {
            let mut db = app.store.write().await?;
            db.save_commit_content(project.name(), sha, &content).await?;
            db.commit().await?;
        }
        handled.insert(sha);
    }
    Ok(())
}

/// Newest first. A task that was closed before the server saw it, and that nobody has touched, waits for a force push.
fn named_commits(snapshot: &Snapshot<'_>) -> Vec<Sha> {
    let mut named: Vec<(i64, Sha)> = Vec::new();
    for listed in &snapshot.index().all {
        let (id, verdicts) = (listed.task.row.id, snapshot.board.verdicts(listed.task.row.id));
        let is_dropped = listed.task.origin.is_some_and(|sha| snapshot.history.dropped.contains_key(&sha));
        if listed.state.is_open() || !verdicts.is_empty() || is_dropped {
            let own = listed.task.origin.or_else(|| snapshot.listed(listed)?.commit);
            named.extend(verdicts.iter().filter_map(|verdict| verdict.commit).chain(own).map(|sha| (id, sha)));
        }
    }
    named.sort_unstable();
    named.into_iter().rev().map(|(_, sha)| sha).collect()
}

async fn read_with_diff(project: &Project, sha: Sha) -> Result<CommitContent> {
    let content = read(project, sha).await?;
    Ok(CommitContent { diff: diffs::read(project.mirror.path(), sha, &[]).await?, ..content })
}

/// From the mirror, without the diff.
async fn read(project: &Project, sha: Sha) -> Result<CommitContent> {
    let read = project.mirror.read(move |repo| Ok((repo.commit(sha)?, repo.changed_files(sha)?))).await;
    let (details, files) = read.map_err(Error::unavailable)?;
    Ok(CommitContent { message: details.message, parents: details.parents, files, diff: Vec::new() })
}

/// A commit's message, parents and files. They are empty if neither the mirror nor the database has them.
pub async fn content(app: &App, project: &Project, sha: Sha) -> Result<CommitContent> {
    match read(project, sha).await {
        Ok(content) => Ok(content),
        Err(_) => Ok(app.store.read().await?.commit_content(project.name(), sha).await?.unwrap_or_default()),
    }
}
