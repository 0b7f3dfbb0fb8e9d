//! What waits for one person on one branch.

use std::cmp::Reverse;

use portbot_model::api::*;

use super::Overview;
use crate::base::Result;
use crate::tasks::ResolvedTask;

impl Overview {
    /// Without `ports`, it is about all of them, and about the targets that belong to none.
    pub async fn today(&self, caller: &str, ports: Option<Vec<String>>) -> Result<Today> {
        let is_mine = |port: Option<&String>| ports.as_ref().is_none_or(|own| port.is_some_and(|it| own.contains(it)));
        let ProjectSummary { name: project, branch, tip, warnings, mut targets, .. } = self.summary().await?;
        let mut today = Today { project, branch, ports: ports.clone(), warnings, ..Today::default() };
        if tip.is_none() {
            today.warnings.push("its history has not been read yet".to_owned());
            return Ok(today);
        }
        targets.retain(|target| is_mine(target.port.as_ref()));
        today
            .warnings
            .extend(targets.iter().filter_map(|it| Some(format!("{} is stale. {}", it.name, it.stale.as_ref()?))));

        today.regressions = self.regressions.failing().await;
        let snapshot = self.tasks.snapshot().await?;
        let is_free = |id| snapshot.task(id).is_ok_and(|task| task.state() == TaskState::Open);
        today.regressions.retain(|it| {
            targets.iter().any(|target| target.name == it.target) && it.port_task.or(it.task).is_none_or(is_free)
        });
        today.regressions.reverse();

        let claimed = TaskFilter { assignee: Some(caller.to_owned()), ..TaskFilter::default() };
        today.claims = self.tasks.list(&claimed, &Paging::first(MAX_PAGE_SIZE)).await?.items;

        let own = self.project.config.ports.keys().filter(|port| is_mine(Some(port)));
        let unclaimed = own.flat_map(|port| snapshot.queue(port)).filter(|task| task.state() == TaskState::Open);
        let (drafts, mut debts): (Vec<_>, Vec<_>) = unclaimed.partition(|task| snapshot.has_ready_draft(task.id));
        debts.sort_by_cached_key(|task| {
            Reverse(task.commit.and_then(|sha| snapshot.history.ledger.commit(sha)).map(|it| it.landing))
        });
        let first =
            |tasks: &[ResolvedTask<'_>]| tasks.iter().take(MAX_LISTED_TODAY).map(|it| snapshot.describe(it)).collect();
        (today.drafts, today.draft_count) = (first(&drafts), drafts.len() as u32);
        (today.debts, today.debt_count) = (first(&debts), debts.len() as u32);
        Ok(today)
    }
}
