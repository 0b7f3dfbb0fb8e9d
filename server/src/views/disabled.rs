//! Disabled tests, the gaps that no list explains, and patches for the lists.

use portbot_ledger::{ListRequest, ListsError, list_patch};
use portbot_model::api::*;
use portbot_results::lists::{Change, EditError, Platform};

use super::{Words, page_by_offset};
use crate::disabled::{current, variants};
use crate::project::Project;
use crate::store::TaskKey;
use crate::tasks::Board;
use crate::{App, Error, Result, now};

fn complete(rule: &DisabledRule, board: &Board) -> DisabledRule {
    let key = TaskKey { kind: TaskKind::ReEnable, scope: rule.target.clone(), key: rule.test.clone() };
    DisabledRule {
        age_ms: rule.since.as_ref().map(|since| (now() - since.time).max(0)),
        task: board.find(&key).map(|task| task.row.id),
        ..rule.clone()
    }
}

async fn board(app: &App, project: &Project) -> Result<Board> {
    Ok(crate::tasks::Snapshot::read(app, project).await?.board)
}

/// By target. The rules of that architecture alone come first, and the newest first.
pub async fn rules(
    app: &App,
    project: &Project,
    filter: &DisabledFilter,
    paging: &Paging,
) -> Result<Page<DisabledRule>> {
    project.check_target(filter.target.as_deref())?;
    let (disabled, board) = (current(app, project).await?, board(app, project).await?);
    let words = Words::new(&filter.q);
    let rules = disabled.rules.iter().filter(|rule| {
        let text = || format!("{} {} {}", rule.test, rule.reason, rule.bug.as_deref().unwrap_or_default());
        filter.target.as_ref().is_none_or(|target| *target == rule.target)
            && (rule.specific || filter.specific != Some(true))
            && (words.is_empty() || words.are_in(&text()))
    });
    let Page { items, next } = page_by_offset(rules, paging)?;
    Ok(Page { items: items.into_iter().map(|rule| complete(rule, &board)).collect(), next })
}

/// The rule that a `re-enable` task is about, while it is in force.
pub async fn for_task(app: &App, project: &Project, task: i64) -> Result<Option<DisabledRule>> {
    let board = board(app, project).await?;
    let key = board.task(task).map(|task| &task.row.key);
    let Some(key) = key.filter(|key| key.kind == TaskKind::ReEnable) else { return Ok(None) };
    let disabled = current(app, project).await?;
    let rule = disabled.rules.iter().find(|rule| rule.target == key.scope && rule.test == key.key);
    Ok(rule.map(|rule| complete(rule, &board)))
}

pub async fn summaries(app: &App, project: &Project) -> Result<Vec<DisabledSummary>> {
    Ok(current(app, project).await?.summaries.clone())
}

/// By file and line.
pub async fn warnings(app: &App, project: &Project, paging: &Paging) -> Result<Page<ListWarning>> {
    page_by_offset(current(app, project).await?.warnings.iter().cloned(), paging)
}

/// By target and test.
pub async fn gaps(app: &App, project: &Project, filter: &GapFilter, paging: &Paging) -> Result<Page<TestGap>> {
    project.check_target(filter.target.as_deref())?;
    let disabled = current(app, project).await?;
    let words = Words::new(&filter.q);
    let gaps = disabled.gaps.iter().filter(|gap| {
        filter.target.as_ref().is_none_or(|target| *target == gap.target)
            && filter.kind.is_none_or(|kind| kind == gap.kind)
            && words.are_in(&gap.test)
    });
    page_by_offset(gaps.cloned(), paging)
}

/// A mail for `git am`, on the target's tip.
pub async fn patch(project: &Project, query: ListPatchQuery) -> Result<String> {
    let target = project.target(&query.target)?;
    let (plan, onto) = (target.plan.clone(), project.require_history()?.tip(target.fork.as_deref()).sha);
    if plan.lists.is_empty() {
        return Err(Error::not_found(format!("{} has no lists; name them in a [[lists]] table", project.name())));
    }
    let drafted = project.mirror.read(move |repo| {
        let change = match query.change.unwrap_or(ListChange::Enable) {
            ListChange::Enable => Change::Enable,
            ListChange::Disable => {
                Change::Disable { reason: query.reason.as_deref().unwrap_or_default(), bug: query.bug.as_deref() }
            }
        };
        let draft = |variant| {
            let platform = &Platform::of_plan(&plan, variant);
            let request = ListRequest { onto, test: &query.test, target: &query.target, platform, change, file: None };
            list_patch(repo, &plan.lists, &request, now())
        };
        // The rule may hold under one variant only.
        let is_elsewhere = |drafted: &_| matches!(drafted, Err(ListsError::Edit(EditError::NotDisabled(_))));
        Ok(variants(&plan).into_iter().map(draft).find(|drafted| !is_elsewhere(drafted)).unwrap_or_else(|| draft("")))
    });
    drafted.await.map_err(Error::internal)?.map_err(|error| match error {
        ListsError::Repo(_) => Error::internal(error),
        _ => Error::conflict(error),
    })
}
