//! The console, and one commit in full.

use std::collections::BTreeMap;

use portbot_model::api::*;
use portbot_store::{CommitContent, JobRow, JobSelection};

use super::Overview;
use crate::base::{Result, cursor, page, page_by_offset};
use crate::history::to_info;
use crate::queue::cells;

/// A limit is needed because one merge can bring in a whole other history.
const MAX_LISTED: usize = 1000;

impl Overview {
    /// Newest landing first.
    pub async fn console(&self, filter: &ConsoleFilter, paging: &Paging) -> Result<Page<ConsoleRow>> {
        let port = filter.port.as_deref();
        port.map(|port| self.project.port(port)).transpose()?;
        let snapshot = self.tasks.snapshot().await?;
        let history = &snapshot.history;
        let newest = match (cursor::<u32>(paging)?, &filter.from) {
            (Some(last), _) => last.saturating_sub(1),
            (None, Some(from)) => history.lookup(from)?.landing,
            (None, None) => u32::MAX,
        };
        let landings =
            (1..=newest.min(history.tip(port).landing)).rev().filter_map(|landing| history.landing(port, landing));
        let Page { items: commits, next } = page(landings, paging, |commit| commit.landing);
        let (Some(newest), Some(oldest)) = (commits.first(), commits.last()) else {
            return Ok(Page { items: Vec::new(), next });
        };
        let selection =
            JobSelection { landings: Some(oldest.landing..=newest.landing), whole: true, ..JobSelection::default() };
        let mut jobs: BTreeMap<_, Vec<JobRow>> = BTreeMap::new();
        for job in self.store.read().await?.jobs(self.project.name(), selection).await? {
            jobs.entry(job.sha).or_default().push(job);
        }
        let rows = commits.iter().map(|commit| {
            let brought = history.ledger.brought(port, commit.landing);
            let tasks = brought.iter().rev().take(MAX_LISTED).flat_map(|commit| snapshot.tasks_of(commit.sha));
            ConsoleRow {
                commit: to_info(commit),
                brought_count: brought.len() as u32 - 1,
                cells: self.regressions.mark_waived(commit.landing, cells(jobs.get(&commit.sha).into_iter().flatten())),
                ports: tasks
                    .map(|task| PortMark { port: task.key.scope.clone(), task: task.id, state: task.state() })
                    .collect(),
            }
        });
        Ok(Page { items: rows.collect(), next })
    }

    pub async fn commit(&self, rev: &str) -> Result<CommitDetail> {
        let snapshot = self.tasks.snapshot().await?;
        let history = &snapshot.history;
        let commit = self.repository.find_commit(rev).await?;
        let sha = commit.hash;
        let branches = [None].into_iter().chain(self.project.config.ports.keys().map(|port| Some(port.as_str())));
        let mut landings = branches.map(|port| history.ledger.brought(port, commit.landing));
        let brought = landings.find(|brought| brought.iter().any(|other| other.sha == sha)).unwrap_or_default();
        let (landing, merged) =
            brought.split_last().map_or((None, &[][..]), |(landing, merged)| (Some(landing), merged));
        let landed_by = landing.filter(|landing| landing.sha != sha);

        let selection =
            JobSelection { landings: Some(commit.landing..=commit.landing), whole: true, ..JobSelection::default() };
        let jobs = self.store.read().await?.jobs(self.project.name(), selection).await?;
        let depth = commit.landing;
        let cells_of = |sha| self.regressions.mark_waived(depth, cells(jobs.iter().filter(|job| job.sha == sha)));
        let CommitContent { message, parents, files, .. } = self.repository.content(sha).await?;
        let (own, closes) = (snapshot.index().touched_by(sha).into_iter())
            .filter_map(|id| snapshot.task(id).ok())
            .map(|task| snapshot.describe(&task))
            .partition(|task| task.commit.as_ref().is_some_and(|commit| commit.hash == sha));
        let dismissed = self.project.config.ports.keys().filter(|port| snapshot.port_task(port, sha).is_none());
        let dismissed = dismissed.filter_map(|port| history.ledger.entry(port, sha));
        Ok(CommitDetail {
            message,
            parents,
            files,
            landed_by: landed_by.map(to_info),
            brought: merged.iter().rev().take(if landed_by.is_some() { 0 } else { MAX_LISTED }).map(to_info).collect(),
            url: self.project.config.project.commit_url.as_ref().map(|url| url.replace("{hash}", &sha.to_string())),
            review_url: history.ledger.commit(sha).and_then(|commit| commit.review_url.as_deref()).map(str::to_owned),
            cells: cells_of(landing.map_or(sha, |landing| landing.sha)),
            own_cells: if landed_by.is_some() { cells_of(sha) } else { Vec::new() },
            tasks: own,
            closes,
            branches: Vec::new(),
            dismissed: dismissed.map(|entry| (entry.port.clone(), entry.reason.clone())).collect(),
            commit,
        })
    }

    /// Oldest first.
    pub fn reference_problems(&self, paging: &Paging) -> Result<Page<ReferenceProblem>> {
        let history = self.repository.require_history()?;
        let problems = history.ledger.problems();
        page_by_offset(
            problems
                .filter_map(|p| Some(ReferenceProblem { commit: history.info(p.commit)?, detail: p.detail.clone() })),
            paging,
        )
    }
}
