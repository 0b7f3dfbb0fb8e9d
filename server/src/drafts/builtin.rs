//! Runs the built-in drafter on one task.

use portbot_draft::series_with_picks;
use portbot_git::Repo;
use portbot_model::Sha;
use portbot_model::api::{DraftContent, DraftPlace, DraftState};
use portbot_store::DraftRow;

use super::Drafts;
use crate::base::{Error, Result};
use crate::tasks::{ResolvedTask, Snapshot};

pub fn origin_of(task: &ResolvedTask<'_>) -> Result<Sha> {
    task.key.origin().ok_or_else(|| Error::not_found(format!("task {} is no port task, so it has no draft", task.id)))
}

/// The default branch's port commits whose cherry-pick is the task's draft, if there are any.
pub fn to_pick<'a>(snapshot: &'a Snapshot<'_>, task: &ResolvedTask<'_>) -> &'a [Sha] {
    task.key.origin().map_or(&[], |origin| snapshot.history.ledger.to_pick(&task.key.scope, origin))
}

impl Drafts {
    /// Drafts onto the tip. The future borrows nothing, so it can outlive a request.
    pub(super) fn draft(
        &self,
        snapshot: &Snapshot<'_>,
        task: &ResolvedTask<'_>,
        origin: Sha,
    ) -> impl Future<Output = Result<portbot_draft::Draft>> + use<> {
        let mirror = self.repository.mirror.clone();
        let config = self.project.config.clone();
        let id = task.id;
        let port = task.key.scope.clone();
        let onto = snapshot.history.tip(Some(&port)).sha;
        let picks = to_pick(snapshot, task).to_vec();
        async move {
            let draft = move |repo: &Repo| Ok(series_with_picks(repo, &config, &[(origin, &picks[..])], &port, onto));
            let made = mirror.read(draft).await;
            made.and_then(|made| Ok(made?.remove(0)))
                .map_err(|error| Error::conflict(format!("task {id} cannot be drafted: {error:#}")))
        }
    }
}

/// Whether drafting onto the tip would give the same change as `row`. Most commits touch no backend, so it usually
/// would.
pub fn still_holds(snapshot: &Snapshot<'_>, task: &ResolvedTask<'_>, row: &DraftRow) -> bool {
    let history = &snapshot.history;
    let port = task.key.scope.as_str();
    let mut since_basis = history.ledger.draft_basis(port, row.origin)..=history.tip(Some(port)).landing;
    let has_same_picks = row.recipe.split(' ').skip(1).eq(to_pick(snapshot, task).iter().map(Sha::to_string));
    task.commit == Some(row.origin)
        && has_same_picks
        && since_basis.any(|landing| history.is_landed(Some(port), landing, row.onto))
}

pub fn untried_state(draft: &portbot_draft::Draft) -> DraftState {
    match (draft.complete, draft.is_empty()) {
        (false, _) => DraftState::Unfinished,
        (true, true) => DraftState::Empty,
        (true, false) => DraftState::Untested,
    }
}

pub fn content(draft: portbot_draft::Draft) -> DraftContent {
    let place = |portbot_draft::Place { file, line, why }| DraftPlace { file, line, why };
    DraftContent { message: draft.message, places: draft.places.into_iter().map(place).collect(), patch: draft.patch }
}
