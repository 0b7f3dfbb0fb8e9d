//! Makes one task's draft, for the loop or for someone who looks at a task that the loop does not keep drafted.

use std::sync::Arc;

use portbot_ledger::draft;
use portbot_model::Sha;
use portbot_model::api::{Draft, DraftContent, DraftPlace, DraftState};
use tokio::sync::Semaphore;

use crate::history::to_info;
use crate::slow::{Patience, Slow, Weight};
use crate::store::DraftRow;
use crate::tasks::{Judged, Snapshot};
use crate::{App, Error, Result, tries};

const KEPT_BYTES: usize = 4 << 20;

/// A draft of a large backend takes a processor for a second, so one is made at a time.
static DRAFTING: Semaphore = Semaphore::const_new(1);

/// By origin, port and basis: the drafts that the loop does not keep.
pub struct LookedAt(Slow<(Sha, String, Sha), Untried>);

impl Default for LookedAt {
    fn default() -> Self {
        Self(Slow::new(&DRAFTING, KEPT_BYTES))
    }
}

struct Untried {
    onto: Sha,
    state: DraftState,
    content: DraftContent,
    diff: Vec<u8>,
}

impl Weight for Untried {
    fn bytes(&self) -> usize {
        self.content.patch.len() + self.diff.len() + 200 * self.content.places.len()
    }
}

fn origin_of(task: &Judged<'_>) -> Result<Sha> {
    task.key.origin().ok_or_else(|| Error::not_found(format!("task {} is no port task, so it has no draft", task.id)))
}

/// It drafts onto the tip, and does not wait for a turn.
fn drafting(
    snapshot: &Snapshot<'_>,
    task: &Judged<'_>,
    origin: Sha,
) -> impl Future<Output = Result<draft::Draft>> + use<> {
    let (mirror, config) = (snapshot.project.mirror.clone(), snapshot.project.config.clone());
    let (id, port, onto) = (task.id, task.key.scope.clone(), snapshot.history.tip(Some(&task.key.scope)).sha);
    async move {
        let made = mirror.read(move |repo| Ok(draft::draft(repo, &config, origin, &port, onto))).await;
        made.and_then(|made| Ok(made?))
            .map_err(|error| Error::conflict(format!("task {id} cannot be drafted: {error:#}")))
    }
}

pub async fn make(snapshot: &Snapshot<'_>, task: &Judged<'_>) -> Result<draft::Draft> {
    let origin = origin_of(task)?;
    let _turn = DRAFTING.acquire().await;
    drafting(snapshot, task, origin).await
}

/// Whether drafting onto the tip would give the change that `row` has. Most commits touch no backend.
pub fn still_holds(snapshot: &Snapshot<'_>, task: &Judged<'_>, row: &DraftRow) -> bool {
    let (history, port) = (&snapshot.history, task.key.scope.as_str());
    let mut since_basis = history.ledger.draft_basis(port, row.origin)..=history.tip(Some(port)).landing;
    task.commit == Some(row.origin) && since_basis.any(|landing| history.is_landed(Some(port), landing, row.onto))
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

/// A task's draft onto the tip, with the change alone beside it: the loop's if that still holds, and else a new one.
/// If that is not ready in time, one that has just been made onto an earlier tip will do, and else it is `None`.
pub async fn current(
    app: &App,
    snapshot: &Snapshot<'_>,
    task: &Judged<'_>,
    patience: Patience,
) -> Result<Option<(Draft, Vec<u8>)>> {
    let onto = to_info(snapshot.history.tip(Some(&task.key.scope)));
    let mut db = app.store.read().await?;
    let Some(row) = db.draft(task.id).await?.filter(|row| still_holds(snapshot, task, row)) else {
        drop(db);
        let (made, onto) = match look_at(snapshot, task, patience).await? {
            Some(made) => (made, onto),
            None => {
                let is_alike =
                    |(origin, port, _): &(Sha, String, Sha)| task.commit == Some(*origin) && *port == task.key.scope;
                let older = snapshot.project.looked_at_drafts.0.just_made(is_alike);
                let Some(older) = older.and_then(|made| Some((made.clone(), snapshot.history.info(made.onto)?))) else {
                    return Ok(None);
                };
                older
            }
        };
        let (state, content) = (made.state, made.content.clone());
        let draft = Draft { task: task.id, state, onto, content, tried: None, push_note: String::new() };
        return Ok(Some((draft, made.diff.clone())));
    };
    let (content, diff) = (db.draft_content(task.id).await?, db.patch(&row.patch).await?);
    drop(db);
    let tried = match row.try_id {
        Some(id) => Some(tries::view::detail(app, id).await?),
        None => None,
    };
    Ok(Some((Draft { task: task.id, state: row.state, onto, content, tried, push_note: row.push_note }, diff)))
}

async fn look_at(snapshot: &Snapshot<'_>, task: &Judged<'_>, patience: Patience) -> Result<Option<Arc<Untried>>> {
    let (history, port, origin) = (&snapshot.history, task.key.scope.as_str(), origin_of(task)?);
    let basis =
        history.landing(Some(port), history.ledger.draft_basis(port, origin)).unwrap_or(history.tip(Some(port)));
    let drafting = drafting(snapshot, task, origin);
    let work = async {
        let mut made = drafting.await?;
        Ok(Untried {
            onto: made.onto,
            state: untried_state(&made),
            diff: std::mem::take(&mut made.diff),
            content: content(made),
        })
    };
    snapshot.project.looked_at_drafts.0.get((origin, port.to_owned(), basis.sha), patience, work).await
}
