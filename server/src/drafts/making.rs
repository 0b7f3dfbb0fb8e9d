//! Makes one task's draft, for the loop or for someone who looks at a task that the loop does not keep drafted.

use portbot_ledger::draft;
use portbot_model::Sha;
use portbot_model::api::{Draft, DraftContent, DraftPlace, DraftState};
use tokio::sync::Semaphore;

use crate::history::to_info;
use crate::tasks::{Judged, Snapshot};
use crate::{App, Error, Result, tries};

/// A draft of a large backend takes tens of megabytes, so one is made at a time.
static DRAFTING: Semaphore = Semaphore::const_new(1);

pub async fn make(snapshot: &Snapshot<'_>, task: &Judged<'_>) -> Result<draft::Draft> {
    let (config, port) = (snapshot.project.config.clone(), task.key.scope.clone());
    let origin: Sha = task
        .key
        .origin()
        .ok_or_else(|| Error::not_found(format!("task {} is no port task, so it has no draft", task.id)))?;
    let onto = snapshot.history.tip(Some(&port)).sha;
    let _turn = DRAFTING.acquire().await;
    let made = snapshot.project.mirror.read(move |repo| Ok(draft::draft(repo, &config, origin, &port, onto))).await;
    made.and_then(|made| Ok(made?))
        .map_err(|error| Error::conflict(format!("task {} cannot be drafted: {error:#}", task.id)))
}

pub fn untried_state(draft: &draft::Draft) -> DraftState {
    match (draft.complete, draft.is_empty()) {
        (false, _) => DraftState::Unfinished,
        (true, true) => DraftState::Empty,
        (true, false) => DraftState::Untested,
    }
}

pub fn content(draft: draft::Draft) -> DraftContent {
    let place = |draft::Place { file, line, why }| DraftPlace { file, line, why };
    DraftContent { message: draft.message, places: draft.places.into_iter().map(place).collect(), patch: draft.patch }
}

/// A task's draft onto the tip, with the change alone beside it: the loop's if that is current, and else a new one.
pub async fn current(app: &App, snapshot: &Snapshot<'_>, task: &Judged<'_>) -> Result<(Draft, Vec<u8>)> {
    let onto = to_info(snapshot.history.tip(Some(&task.key.scope)));
    let mut db = app.store.read().await?;
    let Some(row) = db.draft(task.id).await?.filter(|row| (Some(row.origin), row.onto) == (task.commit, onto.hash))
    else {
        drop(db);
        let (recent, key) = (&snapshot.project.looked_at_drafts, (task.commit, task.key.scope.clone(), onto.hash));
        let made = match recent.get(&key).filter(|_| task.key.origin().is_some()) {
            Some(made) => made,
            None => recent.keep(key, make(snapshot, task).await?),
        };
        let mut made = draft::Draft::clone(&made);
        let (state, diff) = (untried_state(&made), std::mem::take(&mut made.diff));
        return Ok((
            Draft { task: task.id, state, onto, content: content(made), tried: None, push_note: String::new() },
            diff,
        ));
    };
    let (content, diff) = (db.draft_content(task.id).await?, db.patch(&row.patch).await?);
    drop(db);
    let tried = match row.try_id {
        Some(id) => Some(tries::view::detail(app, id).await?),
        None => None,
    };
    Ok((Draft { task: task.id, state: row.state, onto, content, tried, push_note: row.push_note }, diff))
}
