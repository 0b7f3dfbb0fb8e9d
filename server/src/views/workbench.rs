//! What a porter needs beside a task: the origin's hunks, the draft, and the ports that have landed.

use futures_util::future::join_all;
use portbot_model::api::{LandedPort, Workbench};

use super::diffs;
use super::tasks::project_of;
use crate::tasks::Snapshot;
use crate::{App, Result, drafts};

const COMMITS_PER_PORT: usize = 3;

/// It is empty for a task that is no port task.
pub async fn workbench(app: &App, id: i64) -> Result<Workbench> {
    let project = project_of(app, id).await?;
    let snapshot = Snapshot::read(app, project).await?;
    let task = snapshot.task(id)?;
    let mut bench = Workbench { origin: Vec::new(), draft: None, draft_diff: Vec::new(), ports: Vec::new() };
    let Some(origin) = task.key.origin() else { return Ok(bench) };
    let owed: Vec<&str> = task.entry.iter().flat_map(|entry| &entry.files).map(|file| file.sibling.as_str()).collect();
    bench.origin = diffs::of_commit(project, origin, &owed).await;
    if task.state().is_open()
        && let Ok((draft, diff)) = drafts::current(app, &snapshot, &task).await
    {
        (bench.draft, bench.draft_diff) = (Some(draft), diffs::split(&diff));
    }
    let mut peers: Vec<_> = snapshot.tasks_of(origin).collect();
    peers.sort_by_key(|peer| peer.id != id);
    let landed = peers.iter().flat_map(|peer| {
        let commits = snapshot.history.infos(peer.closed_by()).into_iter().take(COMMITS_PER_PORT);
        commits.map(|commit| LandedPort { port: peer.key.scope.clone(), commit, diff: Vec::new() })
    });
    bench.ports = landed.collect();
    let diffs = Vec::from_iter(bench.ports.iter().map(|landed| diffs::of_commit(project, landed.commit.hash, &[])));
    for (landed, mut diff) in bench.ports.iter_mut().zip(join_all(diffs).await) {
        diff.retain(|file| snapshot.history.ledger.layout().owners(&file.path).contains(&landed.port.as_str()));
        landed.diff = diff;
    }
    Ok(bench)
}
