//! Disabled tests, the gaps that no list explains, and patches for the lists.

use std::sync::Arc;

use portbot_ledger::{ListRequest, ListsError, list_patch};
use portbot_model::api::*;
use portbot_results::lists::{Change, EditError, Platform};
use portbot_store::TaskKey;

use super::DisabledTests;
use super::lists::variants;
use crate::base::{Error, Result, SearchQuery, page_by_offset};
use crate::tasks::TaskTable;

impl DisabledTests {
    fn with_age_and_task(&self, rule: &DisabledRule, table: &TaskTable) -> DisabledRule {
        let key = TaskKey { kind: TaskKind::ReEnable, scope: rule.target.clone(), key: rule.test.clone() };
        let since = rule.recorded.as_ref().map(|it| it.at).or(rule.since.as_ref().map(|since| since.time));
        DisabledRule {
            age_ms: since.map(|since| (self.clock.now() - since).max(0)),
            task: table.find(&key).map(|task| task.row.id),
            ..rule.clone()
        }
    }

    /// Sorted by target. Recorded expectations and rules for that architecture alone come first, and then the newest.
    pub async fn rules(self: &Arc<Self>, filter: &DisabledFilter, paging: &Paging) -> Result<Page<DisabledRule>> {
        self.project.check_target(filter.target.as_deref())?;
        let disabled = self.current().await?;
        let table = self.tasks.snapshot().await?.table;
        let words = SearchQuery::new(&filter.q);
        let rules = disabled.rules.iter().filter(|rule| {
            let text = || format!("{} {} {}", rule.test, rule.reason, rule.bug.as_deref().unwrap_or_default());
            filter.target.as_ref().is_none_or(|target| *target == rule.target)
                && (rule.specific || filter.specific != Some(true))
                && (words.is_empty() || words.matches(&text()))
        });
        let Page { items, next } = page_by_offset(rules, paging)?;
        Ok(Page { items: items.into_iter().map(|rule| self.with_age_and_task(rule, &table)).collect(), next })
    }

    /// The rule that a `re-enable` task is about, while it is in force.
    pub async fn for_task(self: &Arc<Self>, task: i64) -> Result<Option<DisabledRule>> {
        let table = self.tasks.snapshot().await?.table;
        let key = table.task(task).map(|task| &task.row.key);
        let Some(key) = key.filter(|key| key.kind == TaskKind::ReEnable) else { return Ok(None) };
        let disabled = self.current().await?;
        let rule = disabled.rules.iter().find(|rule| rule.target == key.scope && rule.test == key.key);
        Ok(rule.map(|rule| self.with_age_and_task(rule, &table)))
    }

    pub async fn summaries(self: &Arc<Self>) -> Result<Vec<DisabledSummary>> {
        Ok(self.current().await?.summaries.clone())
    }

    /// By file and line.
    pub async fn warnings(self: &Arc<Self>, paging: &Paging) -> Result<Page<ListWarning>> {
        page_by_offset(self.current().await?.warnings.iter().cloned(), paging)
    }

    /// By target and test.
    pub async fn gaps(self: &Arc<Self>, filter: &GapFilter, paging: &Paging) -> Result<Page<TestGap>> {
        self.project.check_target(filter.target.as_deref())?;
        let disabled = self.current().await?;
        let words = SearchQuery::new(&filter.q);
        let gaps = disabled.gaps.iter().filter(|gap| {
            filter.target.as_ref().is_none_or(|target| *target == gap.target)
                && filter.kind.is_none_or(|kind| kind == gap.kind)
                && words.matches(&gap.test)
        });
        page_by_offset(gaps.cloned(), paging)
    }

    /// A mail for `git am`, on the target's tip.
    pub async fn patch(&self, query: ListPatchQuery) -> Result<String> {
        let target = self.project.target(&query.target)?;
        let plan = target.plan.clone();
        let onto = self.repository.require_history()?.tip(target.fork.as_deref()).sha;
        if plan.lists.is_empty() {
            return Err(Error::not_found(format!(
                "{} has no lists; name them in a [[lists]] table",
                self.project.name()
            )));
        }
        let now = self.clock.now();
        let drafted = self.repository.mirror.read(move |repo| {
            let change = match query.change.unwrap_or(ListChange::Enable) {
                ListChange::Enable => Change::Enable,
                ListChange::Disable => {
                    Change::Disable { reason: query.reason.as_deref().unwrap_or_default(), bug: query.bug.as_deref() }
                }
            };
            let draft = |variant| {
                let platform = &Platform::of_plan(&plan, variant);
                let request =
                    ListRequest { onto, test: &query.test, target: &query.target, platform, change, file: None };
                list_patch(repo, &plan.lists, &request, now)
            };
            // The rule may hold under one variant only.
            let is_elsewhere = |drafted: &_| matches!(drafted, Err(ListsError::Edit(EditError::NotDisabled(_))));
            Ok(variants(&plan)
                .into_iter()
                .map(draft)
                .find(|drafted| !is_elsewhere(drafted))
                .unwrap_or_else(|| draft("")))
        });
        drafted.await.map_err(Error::internal)?.map_err(|error| match error {
            ListsError::Repo(_) => Error::internal(error),
            _ => Error::conflict(error),
        })
    }
}
