//! The drafting loop: drafts each open port task onto its branch's tip, has the draft tried, and pushes one that passes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use portbot_model::api::*;
use portbot_model::{Millis, Status};
use portbot_store::{DraftRow, NewEvent, Priority, Transaction};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::Drafts;
use super::builtin::{content, origin_of, still_holds, to_pick, untried_state};
use crate::base::{Result, Step};
use crate::projects::Project;
use crate::queue::DRAFT_TRY_PREFIX;
use crate::tasks::{ResolvedTask, Snapshot};
use crate::tries::{TryOrder, cancel_jobs};

/// Of a long queue, this many tasks at each end are kept drafted. The others are drafted on request.
const KEPT_DRAFTED: usize = 15;
/// An older debt's draft is tried only if someone has claimed it, or if its origin breaks a target.
const TRIED_LANDINGS: u32 = 1000;
/// How long a task is left alone after drafting or pushing for it has failed.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(60);

/// A digest of the settings that affect a draft or its try. A stored draft with another digest is out of date.
fn recipe(project: &Project) -> String {
    let plans: Vec<&str> = project.targets.values().map(|target| target.digest.as_str()).collect();
    let inputs = (env!("CARGO_PKG_VERSION"), &project.config.ports, &project.config.history, plans);
    hex::encode(&Sha256::digest(serde_json::to_vec(&inputs).expect("plain data"))[..8])
}

pub struct DraftLoop {
    drafts: Arc<Drafts>,
    recipe: String,
    /// By task: when to try again.
    failed: Mutex<HashMap<i64, Millis>>,
}

impl Step for DraftLoop {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async { self.advance_all().await.map(|()| self.failed.lock().values().copied().min()) }.boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.drafts.store.signals().project_changed(self.drafts.project.name()).subscribe())
    }
}

impl DraftLoop {
    pub fn new(drafts: Arc<Drafts>) -> Self {
        Self { recipe: recipe(&drafts.project), drafts, failed: Mutex::default() }
    }

    async fn advance_all(&self) -> Result<()> {
        self.failed.lock().retain(|_, retry_at| *retry_at > self.drafts.clock.now());
        // A server with an old tip would overwrite the drafts of one that has seen the new tip.
        drop(self.drafts.repository.sync_lock.lock().await);
        if self.drafts.repository.history().is_none() {
            return Ok(());
        }
        let snapshot = self.drafts.tasks.snapshot().await?;
        let rows = self.drafts.store.read().await?.drafts(self.drafts.project.name()).await?;
        let mut rows: HashMap<i64, DraftRow> = rows.into_iter().map(|row| (row.task, row)).collect();
        if !self.drafts.leader.leads(self.drafts.project.name()) {
            self.drafts.tasks.cache.set_drafts(rows.values().map(|row| (row.task, row.state)).collect());
            return Ok(());
        }
        let mut wanted = Vec::new();
        for port in self.drafts.project.config.ports.keys() {
            let queue = snapshot.queue(port);
            let middle = KEPT_DRAFTED..queue.len().saturating_sub(KEPT_DRAFTED);
            let is_kept = |(place, task): &(usize, ResolvedTask<'_>)| {
                !middle.contains(place) || task.state() == TaskState::Claimed
            };
            wanted.extend(queue.into_iter().enumerate().filter(is_kept).map(|(_, task)| task));
        }
        let ids: HashSet<i64> = wanted.iter().map(|task| task.id).collect();
        for (_, row) in rows.extract_if(|task, _| !ids.contains(task)) {
            let mut db = self.drafts.store.write().await?;
            cancel_try(&mut db, &row).await?;
            db.delete_draft(row.task).await?;
            db.commit().await?;
        }
        self.drafts.tasks.cache.set_drafts(rows.values().map(|row| (row.task, row.state)).collect());
        // The newest debt first: its porter is the likeliest to be waiting.
        wanted.sort_by_key(|task| std::cmp::Reverse(task.id));
        for task in wanted {
            let is_paused = self.failed.lock().contains_key(&task.id);
            if !is_paused && let Err(error) = self.advance(&snapshot, &task, rows.remove(&task.id)).await {
                tracing::warn!("the draft of task {} will be tried again later: {}", task.id, error.detail());
                self.failed.lock().insert(task.id, self.drafts.clock.after(PAUSE_AFTER_FAILURE));
            }
            if self.drafts.repository.history().is_some_and(|now| !Arc::ptr_eq(&now, &snapshot.history)) {
                break;
            }
        }
        Ok(())
    }

    /// Takes one task to its next stage: drafted, tried or pushed.
    async fn advance(&self, snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>, row: Option<DraftRow>) -> Result<()> {
        let onto = snapshot.history.tip(Some(&task.key.scope)).sha;
        let untested = row.as_ref().filter(|row| row.state == DraftState::Untested);
        let (is_cancelled, lacks_try) = match untested.map(|row| row.try_id) {
            Some(Some(id)) => (is_cancelled(&self.drafts.tries.detail(id).await?), false),
            Some(None) => (false, !self.targets_to_try(snapshot, task).is_empty()),
            None => (false, false),
        };
        // A try that did not pass may do so on a new tip, even with the same change.
        let has_lost = |row: &DraftRow| {
            row.try_id.is_some() && !is_cancelled && !matches!(row.state, DraftState::Ready | DraftState::Trying)
        };
        let is_current = |row: &DraftRow| {
            row.recipe.starts_with(&self.recipe)
                && still_holds(snapshot, task, row)
                && !lacks_try
                && (row.onto == onto || !has_lost(row))
        };
        match row {
            Some(row) if is_current(&row) => match self.update_state(snapshot, task, &row).await? {
                true => Ok(()),
                false => self.drafts.push_if_due(snapshot, task, &row).await,
            },
            before => self.redraft(snapshot, task, before, true).await,
        }
    }

    /// Empty if the task's draft is not to be tried.
    fn targets_to_try(&self, snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>) -> Vec<String> {
        let project = &self.drafts.project;
        let origin = task.commit.and_then(|origin| snapshot.history.ledger.commit(origin));
        let age = origin.map_or(0, |origin| snapshot.history.tip(None).landing.saturating_sub(origin.landing));
        let is_wanted =
            age <= TRIED_LANDINGS || task.state() == TaskState::Claimed || !snapshot.breaks(task).is_empty();
        let on_port = project.targets.iter().filter(|(_, it)| it.plan.target.port.as_ref() == Some(&task.key.scope));
        let on_port = on_port.filter(|(_, it)| it.plan.target.takes_tries());
        on_port.filter(|_| is_wanted && project.config.has_steps()).map(|(name, _)| name.clone()).collect()
    }

    async fn redraft(
        &self,
        snapshot: &Snapshot<'_>,
        task: &ResolvedTask<'_>,
        before: Option<DraftRow>,
        may_keep_try: bool,
    ) -> Result<()> {
        let port = task.key.scope.as_str();
        let name = self.drafts.project.name();
        let made = self.drafts.draft(snapshot, task, origin_of(task)?).await?;
        let targets = self.targets_to_try(snapshot, task);
        let mut db = self.drafts.store.write().await?;
        let patch = db.add_patch(&made.diff).await?;
        let origin = made.origin;
        let onto = made.onto;
        let recipe =
            to_pick(snapshot, task).iter().fold(self.recipe.clone(), |recipe, pick| format!("{recipe} {pick}"));
        let state = untried_state(&made);
        let mut row = DraftRow {
            task: task.id,
            origin,
            onto,
            recipe,
            patch,
            state,
            try_id: None,
            pushed_patch: None,
            pushed_commit: None,
            push_note: String::new(),
        };
        // Lets a running try finish. On a busy branch with slow builds, restarting it at each commit would never end.
        let tried_alike = before.as_ref().filter(|before| {
            (&before.patch, &before.recipe) == (&row.patch, &row.recipe)
                && may_keep_try
                && state == DraftState::Untested
                && matches!(before.state, DraftState::Ready | DraftState::Trying)
        });
        if let Some(before) = tried_alike {
            (row.state, row.try_id) = (before.state, before.try_id);
        } else {
            if let Some(before) = &before {
                cancel_try(&mut db, before).await?;
            }
            if state == DraftState::Untested && !targets.is_empty() {
                let order = TryOrder {
                    key: format!("{DRAFT_TRY_PREFIX}{} {onto} {}", task.id, snapshot.now),
                    base: snapshot.history.tip(Some(port)),
                    patch: &row.patch,
                    targets: &targets,
                    title: made.message.lines().next().unwrap_or_default(),
                    actor: "portbot",
                    allow_network: false,
                    priority: Priority::Draft,
                };
                (row.try_id, row.state) = (Some(self.drafts.tries.queue(&mut db, order).await?), DraftState::Trying);
            }
        }
        // If another server has drafted it meanwhile, that draft is kept and ours is rolled back.
        db.lock(&format!("draft {}", task.id)).await?;
        if db.draft(task.id).await? != before {
            return Ok(());
        }
        db.save_draft(name, &row, &content(made)).await?;
        if before.is_none_or(|before| before.state != row.state) {
            announce(&mut db, snapshot, task, row.state);
        }
        self.drafts.tasks.cache.set_draft(task.id, row.state);
        Ok(db.commit().await?)
    }

    /// Updates a draft's state from its try. True if the state changed.
    async fn update_state(&self, snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>, row: &DraftRow) -> Result<bool> {
        let breaks = snapshot.breaks(task);
        // A cancelled job can be retried, and a regression can be blamed on the origin after the try has passed.
        let is_in_doubt = matches!(row.state, DraftState::Trying | DraftState::Untested)
            || (row.state == DraftState::Ready && !breaks.is_empty());
        let Some(try_id) = row.try_id.filter(|_| is_in_doubt) else { return Ok(false) };
        let tried = self.drafts.tries.detail(try_id).await?;
        let mends_nothing = |target: &TryTarget| {
            breaks.contains(&target.target)
                && !target.mends_build
                && target.fixed.is_empty()
                && !target.old_failures.is_empty()
        };
        let state = match tried.verdict {
            None => DraftState::Trying,
            Some(_) if is_cancelled(&tried) => DraftState::Untested,
            Some(Status::Pass) if !tried.targets.iter().any(mends_nothing) => DraftState::Ready,
            // A failed try of an older tip says little: the ports that the draft needed may have landed since.
            Some(_) if tried.base.hash != snapshot.history.tip(Some(&task.key.scope)).sha => {
                return self.redraft(snapshot, task, Some(row.clone()), false).await.map(|()| true);
            }
            Some(Status::Infra) => DraftState::Untested,
            Some(_) => DraftState::Failing,
        };
        if state != row.state {
            let mut db = self.drafts.store.write().await?;
            if db.set_draft_state(task.id, try_id, state).await? {
                announce(&mut db, snapshot, task, state);
                self.drafts.tasks.cache.set_draft(task.id, state);
            }
            db.commit().await?;
        }
        Ok(state != row.state)
    }
}

fn is_cancelled(tried: &Try) -> bool {
    tried.targets.iter().any(|target| target.state == JobState::Cancelled)
}

async fn cancel_try(db: &mut Transaction, row: &DraftRow) -> Result<()> {
    match row.try_id {
        Some(id) => cancel_jobs(db, id).await,
        None => Ok(()),
    }
}

fn announce(db: &mut Transaction, snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>, state: DraftState) {
    let kind = if state == DraftState::Ready { EventKind::DraftReady } else { EventKind::TaskChanged };
    let text = format!("{}: {}", snapshot.headline(task), state.summary());
    db.announce(NewEvent::new(snapshot.project.name(), kind, snapshot.now, text).task(task.id));
}
