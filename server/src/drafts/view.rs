//! What a porter needs beside a task: the origin's hunks, the draft, and the ports that have landed.

use std::sync::Arc;

use futures_util::future::{join_all, join3};
use portbot_model::Sha;
use portbot_model::api::{Draft, LandedPort, Workbench};

use super::builtin::{content, origin_of, still_holds, to_pick, untried_state};
use super::{Drafts, UntriedDraft};
use crate::base::{Deadline, Error, Partial, Result};
use crate::history::{split_diff, to_info};
use crate::tasks::{ResolvedTask, Snapshot};

const COMMITS_PER_PORT: usize = 3;

impl Drafts {
    /// It is empty unless the task is a port task. The error says why an open one has no draft.
    pub async fn workbench(&self, id: i64, deadline: Deadline) -> Result<(Partial<Workbench>, Option<Error>)> {
        let snapshot = self.tasks.snapshot().await?;
        let task = snapshot.task(id)?;
        let mut bench = Workbench { origin: Vec::new(), draft: None, draft_diff: Vec::new(), ports: Vec::new() };
        let Some(origin) = task.key.origin() else { return Ok((Partial::new(bench, []), None)) };
        let owed: Vec<&str> =
            task.entry.iter().flat_map(|entry| &entry.files).map(|file| file.sibling.as_str()).collect();
        let draft = async { Some(task.state().is_open().then_some(self.current(&snapshot, &task, deadline))?.await) };
        let (origin, draft, ports) = join3(
            self.repository.diffs.of_commit(origin, &owed, deadline),
            draft,
            self.landed_ports(&snapshot, origin, id, deadline),
        )
        .await;
        let parts = [
            ("the change to port", origin.is_some()),
            ("the draft", !matches!(draft, Some(Ok(None)))),
            ("the port commits", ports.iter().all(Option::is_some)),
        ];
        bench.origin = origin.as_deref().cloned().unwrap_or_default();
        let mut draft_failure = None;
        match draft {
            Some(Ok(Some((draft, diff)))) => {
                bench.draft = Some(draft);
                bench.draft_diff = split_diff(&diff);
            }
            Some(Err(error)) => draft_failure = Some(error),
            _ => {}
        }
        bench.ports = ports.into_iter().flatten().collect();
        Ok((Partial::new(bench, parts), draft_failure))
    }

    /// Those of the task `own` first. Each is `None` if its diff is not ready in time.
    async fn landed_ports(
        &self,
        snapshot: &Snapshot<'_>,
        origin: Sha,
        own: i64,
        deadline: Deadline,
    ) -> Vec<Option<LandedPort>> {
        let mut peers: Vec<_> = snapshot.tasks_of(origin).collect();
        peers.sort_by_key(|peer| peer.id != own);
        let layout = snapshot.history.ledger.layout();
        let mut landed = Vec::new();
        for peer in &peers {
            let port = peer.key.scope.as_str();
            for commit in snapshot.history.infos(peer.closed_by()).into_iter().take(COMMITS_PER_PORT) {
                landed.push(async move {
                    let whole = self.repository.diffs.of_commit(commit.hash, &[], deadline).await?;
                    let diff = whole.iter().filter(|file| layout.owners(&file.path).contains(&port)).cloned().collect();
                    Some(LandedPort { port: port.to_owned(), commit, diff })
                });
            }
        }
        join_all(landed).await
    }

    pub async fn of_task(&self, id: i64) -> Result<Draft> {
        let snapshot = self.tasks.snapshot().await?;
        let made = self.current(&snapshot, &snapshot.task(id)?, Deadline::None).await?;
        Ok(made.expect("there was no deadline to miss").0)
    }

    /// A task's draft onto the tip, and its diff: the loop's if that is still valid, and otherwise a new one. `None` if
    /// the deadline comes first.
    async fn current(
        &self,
        snapshot: &Snapshot<'_>,
        task: &ResolvedTask<'_>,
        deadline: Deadline,
    ) -> Result<Option<(Draft, Vec<u8>)>> {
        let onto = to_info(snapshot.history.tip(Some(&task.key.scope)));
        let mut db = self.store.read().await?;
        let Some(row) = db.draft(task.id).await?.filter(|row| still_holds(snapshot, task, row)) else {
            drop(db);
            let Some(made) = self.draft_on_demand(snapshot, task, deadline).await? else { return Ok(None) };
            let content = made.content.clone();
            let draft =
                Draft { task: task.id, state: made.state, onto, content, tried: None, push_note: String::new() };
            return Ok(Some((draft, made.diff.clone())));
        };
        let content = db.draft_content(task.id).await?;
        let diff = db.patch(&row.patch).await?;
        drop(db);
        let tried = match row.try_id {
            Some(id) => Some(self.tries.detail(id).await?),
            None => None,
        };
        Ok(Some((Draft { task: task.id, state: row.state, onto, content, tried, push_note: row.push_note }, diff)))
    }

    async fn draft_on_demand(
        &self,
        snapshot: &Snapshot<'_>,
        task: &ResolvedTask<'_>,
        deadline: Deadline,
    ) -> Result<Option<Arc<UntriedDraft>>> {
        let history = &snapshot.history;
        let port = task.key.scope.as_str();
        let origin = origin_of(task)?;
        let basis =
            history.landing(Some(port), history.ledger.draft_basis(port, origin)).unwrap_or(history.tip(Some(port)));
        let drafting = self.draft(snapshot, task, origin);
        let work = async {
            let mut made = drafting.await?;
            Ok(UntriedDraft {
                state: untried_state(&made),
                diff: std::mem::take(&mut made.diff),
                content: content(made),
            })
        };
        self.on_demand
            .0
            .get((origin, port.to_owned(), basis.sha, to_pick(snapshot, task).to_vec()), deadline, work)
            .await
    }
}
