//! The drafting loop: drafts each open port task onto its branch's tip, has the draft tried, and pushes one that passes.

mod making;
mod push;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use portbot_model::Status;
use portbot_model::api::*;
use sha2::{Digest, Sha256};
use tokio::time::Instant;

pub use making::{LookedAt, current};
use making::{content, make, still_holds, untried_state};

use crate::project::Project;
use crate::store::{Db, DraftRow, NewEvent, Priority};
use crate::tasks::{Judged, Snapshot};
use crate::{App, Result, now, tries};

/// Of a long queue, this many at each end are kept drafted. The others are drafted when someone looks.
const KEPT_DRAFTED: usize = 15;
/// Events come in bursts, and one pass serves them all.
const SETTLE: Duration = Duration::from_millis(300);
/// Heals a missed event, and spaces out pushes that fail.
const RECHECK: Duration = Duration::from_secs(60);

/// Runs until the server stops.
pub async fn keep_drafted(app: App, project: Arc<Project>) {
    let mut events = app.store.signals().facts(project.name()).subscribe();
    let mut drafter = Drafter { app: &app, project: &project, recipe: recipe(&project), failed: HashMap::new() };
    while app.pause(SETTLE).await {
        events.mark_unchanged();
        let pass = async {
            // A failure is logged where it is made, and the next pass tries again.
            let _ = drafter.pass().await;
            let _ = tokio::time::timeout(RECHECK, events.changed()).await;
        };
        app.stopping.run_until_cancelled(pass).await;
    }
}

/// Changes whenever the same two commits might give another draft, or another try.
fn recipe(project: &Project) -> String {
    let plans: Vec<&str> = project.targets.values().map(|target| target.digest.as_str()).collect();
    let inputs = (env!("CARGO_PKG_VERSION"), &project.config.ports, &project.config.history, plans);
    hex::encode(&Sha256::digest(serde_json::to_vec(&inputs).expect("plain data"))[..8])
}

struct Drafter<'a> {
    app: &'a App,
    project: &'a Project,
    recipe: String,
    /// When drafting or pushing for a task last failed.
    failed: HashMap<i64, Instant>,
}

impl Drafter<'_> {
    async fn pass(&mut self) -> Result<()> {
        // On an old tip, a pass would undo what a server that has seen the new one has drafted.
        drop(self.project.syncing.lock().await);
        let snapshot = Snapshot::read(self.app, self.project).await?;
        let rows = self.app.store.read().await?.drafts(self.project.name()).await?;
        let mut rows: HashMap<i64, DraftRow> = rows.into_iter().map(|row| (row.task, row)).collect();
        if !self.app.duties.leads(self.project.name()) {
            self.project.set_drafts(rows.values().map(|row| (row.task, row.state)).collect());
            return Ok(());
        }
        self.failed.retain(|_, at| at.elapsed() < RECHECK);
        let mut wanted = Vec::new();
        for port in self.project.config.ports.keys() {
            let queue = snapshot.queue(port);
            let middle = KEPT_DRAFTED..queue.len().saturating_sub(KEPT_DRAFTED);
            let is_kept =
                |(place, task): &(usize, Judged<'_>)| !middle.contains(place) || task.state() == TaskState::Claimed;
            wanted.extend(queue.into_iter().enumerate().filter(is_kept).map(|(_, task)| task));
        }
        let ids: HashSet<i64> = wanted.iter().map(|task| task.id).collect();
        for (_, row) in rows.extract_if(|task, _| !ids.contains(task)) {
            let mut db = self.app.store.write().await?;
            cancel_try(&mut db, &row).await?;
            db.delete_draft(row.task).await?;
            db.commit().await?;
        }
        self.project.set_drafts(rows.values().map(|row| (row.task, row.state)).collect());
        // The newest debt first: its porter is the likeliest to be waiting.
        wanted.sort_by_key(|task| std::cmp::Reverse(task.id));
        for task in wanted {
            if !self.failed.contains_key(&task.id)
                && self.advance(&snapshot, &task, rows.remove(&task.id)).await.is_err()
            {
                self.failed.insert(task.id, Instant::now());
            }
            if self.project.history().is_some_and(|now| !Arc::ptr_eq(&now, &snapshot.history)) {
                break;
            }
        }
        Ok(())
    }

    /// Takes one task's draft a step on.
    async fn advance(&self, snapshot: &Snapshot<'_>, task: &Judged<'_>, row: Option<DraftRow>) -> Result<()> {
        let onto = snapshot.history.tip(Some(&task.key.scope)).sha;
        // A try that did not pass may do so on a new tip, even with the same change.
        let has_lost =
            |row: &DraftRow| row.try_id.is_some() && !matches!(row.state, DraftState::Ready | DraftState::Trying);
        let is_current = |row: &DraftRow| {
            row.recipe == self.recipe && still_holds(snapshot, task, row) && (row.onto == onto || !has_lost(row))
        };
        match row {
            Some(row) if is_current(&row) => match self.settle(snapshot, task, &row).await? {
                true => Ok(()),
                false => push::push_if_due(self.app, snapshot, task, &row).await,
            },
            before => self.redraft(snapshot, task, before, true).await,
        }
    }

    async fn redraft(
        &self,
        snapshot: &Snapshot<'_>,
        task: &Judged<'_>,
        before: Option<DraftRow>,
        may_keep_try: bool,
    ) -> Result<()> {
        let (port, name) = (task.key.scope.as_str(), self.project.name());
        let made = make(snapshot, task).await?;
        let on_port =
            self.project.targets.iter().filter(|(_, target)| target.plan.target.port.as_deref() == Some(port));
        let targets: Vec<String> =
            on_port.filter(|_| self.project.config.has_steps()).map(|(name, _)| name.clone()).collect();
        let mut db = self.app.store.write().await?;
        let patch = db.add_patch(&made.diff).await?;
        let (origin, onto, recipe, state) = (made.origin, made.onto, self.recipe.clone(), untried_state(&made));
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
        // On a busy branch with slow builds, a try that began again with every commit would never end.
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
                let order = tries::Order {
                    key: format!("draft {} {onto} {}", task.id, now()),
                    base: snapshot.history.tip(Some(port)),
                    patch: &row.patch,
                    targets: &targets,
                    title: made.message.lines().next().unwrap_or_default(),
                    actor: "portbot",
                    allow_network: false,
                    priority: Priority::Draft,
                };
                (row.try_id, row.state) = (Some(tries::queue(&mut db, self.project, order).await?), DraftState::Trying);
            }
        }
        // Another server may have drafted it meanwhile. Its work then stands, and ours is undone.
        db.lock(&format!("draft {}", task.id)).await?;
        if db.draft(task.id).await? != before {
            return Ok(());
        }
        db.save_draft(name, &row, &content(made)).await?;
        if before.is_none_or(|before| before.state != row.state) {
            announce(&mut db, snapshot, task, row.state);
        }
        self.project.set_draft(task.id, row.state);
        Ok(db.commit().await?)
    }

    /// Brings a draft's state in line with its try. True if that changed anything.
    async fn settle(&self, snapshot: &Snapshot<'_>, task: &Judged<'_>, row: &DraftRow) -> Result<bool> {
        let breaks = snapshot.breaks(task);
        // That the origin broke a target can come out after the try has passed.
        let is_in_doubt = row.state == DraftState::Trying || (row.state == DraftState::Ready && !breaks.is_empty());
        let Some(try_id) = row.try_id.filter(|_| is_in_doubt) else { return Ok(false) };
        let tried = tries::view::detail(self.app, try_id).await?;
        let mends_nothing = |target: &TryTarget| {
            breaks.contains(&target.target)
                && !target.mends_build
                && target.fixed.is_empty()
                && !target.old_failures.is_empty()
        };
        let state = match tried.verdict {
            None => return Ok(false),
            Some(Status::Pass) if !tried.targets.iter().any(mends_nothing) => DraftState::Ready,
            // It says little about the tip, where the ports that it needed may have landed.
            Some(_) if tried.base.hash != snapshot.history.tip(Some(&task.key.scope)).sha => {
                return self.redraft(snapshot, task, Some(row.clone()), false).await.map(|()| true);
            }
            Some(Status::Infra) => DraftState::Untested,
            Some(_) => DraftState::Failing,
        };
        if state != row.state {
            let mut db = self.app.store.write().await?;
            if db.settle_draft(task.id, try_id, state).await? {
                announce(&mut db, snapshot, task, state);
                self.project.set_draft(task.id, state);
            }
            db.commit().await?;
        }
        Ok(state != row.state)
    }
}

async fn cancel_try(db: &mut Db, row: &DraftRow) -> Result<()> {
    match row.try_id {
        Some(id) => tries::cancel(db, id).await,
        None => Ok(()),
    }
}

fn announce(db: &mut Db, snapshot: &Snapshot<'_>, task: &Judged<'_>, state: DraftState) {
    let kind = if state == DraftState::Ready { EventKind::DraftReady } else { EventKind::TaskChanged };
    let text = format!("{}: {}", snapshot.headline(task), state.summary());
    db.announce(NewEvent::new(snapshot.project.name(), kind, now(), text).task(task.id));
}
