//! What a porter needs beside a task: the origin's hunks, the draft, and the ports that have landed.

use futures_util::future::{join_all, join3};
use portbot_model::Sha;
use portbot_model::api::{LandedPort, Workbench};

use super::diffs;
use super::tasks::project_of;
use crate::slow::{Partial, Patience};
use crate::tasks::Snapshot;
use crate::{App, Result, drafts};

const COMMITS_PER_PORT: usize = 3;

/// It is empty for a task that is no port task.
pub async fn workbench(app: &App, id: i64, patience: Patience) -> Result<Partial<Workbench>> {
    let project = project_of(app, id).await?;
    let snapshot = Snapshot::read(app, project).await?;
    let task = snapshot.task(id)?;
    let mut bench = Workbench { origin: Vec::new(), draft: None, draft_diff: Vec::new(), ports: Vec::new() };
    let Some(origin) = task.key.origin() else { return Ok(Partial::new(bench, [])) };
    let owed: Vec<&str> = task.entry.iter().flat_map(|entry| &entry.files).map(|file| file.sibling.as_str()).collect();
    let draft =
        async { task.state().is_open().then_some(drafts::current(app, &snapshot, &task, patience))?.await.ok() };
    let (origin, draft, ports) = join3(
        diffs::of_commit(app, project, origin, &owed, patience),
        draft,
        landed_ports(app, &snapshot, origin, id, patience),
    )
    .await;
    let parts = [
        ("the origin", origin.is_some()),
        ("the draft", !matches!(draft, Some(None))),
        ("the ports that have landed", ports.iter().all(Option::is_some)),
    ];
    bench.origin = origin.as_deref().cloned().unwrap_or_default();
    if let Some((draft, diff)) = draft.flatten() {
        (bench.draft, bench.draft_diff) = (Some(draft), diffs::split(&diff));
    }
    bench.ports = ports.into_iter().flatten().collect();
    Ok(Partial::new(bench, parts))
}

/// Those of the task `own` first. Each is `None` if its diff is not ready in time.
async fn landed_ports(
    app: &App,
    snapshot: &Snapshot<'_>,
    origin: Sha,
    own: i64,
    patience: Patience,
) -> Vec<Option<LandedPort>> {
    let mut peers: Vec<_> = snapshot.tasks_of(origin).collect();
    peers.sort_by_key(|peer| peer.id != own);
    let (layout, mut landed) = (snapshot.history.ledger.layout(), Vec::new());
    for peer in &peers {
        let port = peer.key.scope.as_str();
        for commit in snapshot.history.infos(peer.closed_by()).into_iter().take(COMMITS_PER_PORT) {
            landed.push(async move {
                let whole = diffs::of_commit(app, snapshot.project, commit.hash, &[], patience).await?;
                let diff = whole.iter().filter(|file| layout.owners(&file.path).contains(&port)).cloned().collect();
                Some(LandedPort { port: port.to_owned(), commit, diff })
            });
        }
    }
    join_all(landed).await
}
