//! Which job is leased next: the highest priority, then the project whose turn it is, then its newest landing.

use std::collections::BTreeMap;

use portbot_model::Millis;

use super::job::Priority;
use crate::error::Result;
use crate::sql::{Query, Reader, Transaction, sql};

/// A target that a worker can build.
#[derive(Debug, Clone)]
pub struct OfferedTarget {
    pub project: String,
    pub target: String,
    /// Jobs with a lower priority stay queued.
    pub min_priority: Priority,
    /// Without it, so do the tries of drafts.
    pub takes_drafts: bool,
}

fn by_project(targets: &[OfferedTarget]) -> BTreeMap<&str, Vec<&OfferedTarget>> {
    let mut projects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for offered in targets {
        projects.entry(offered.project.as_str()).or_default().push(offered);
    }
    projects
}

/// Selects the id and the priority of one project's queued jobs, in order.
fn queued_jobs(project: &str, targets: &[&OfferedTarget], now: Millis) -> Query {
    let text = "SELECT id, priority FROM jobs WHERE state = 'queued' AND project = $1 AND not_before <= $2 AND (FALSE";
    let mut query = sql!(text, project, now);
    for OfferedTarget { target, min_priority, takes_drafts, .. } in targets {
        // `|| ''` rules out the indexes on `target`, so the planner uses `jobs_queue`, which needs no sort.
        query = query.then_bind(" OR target || '' = ", target).then_bind(" AND priority >= ", *min_priority as i64);
        query = query.then_if(" AND priority <> ", (!takes_drafts).then_some(Priority::Draft as i64));
    }
    query.then(") ORDER BY priority DESC, landing DESC, id")
}

impl Reader {
    /// Whether a job would be left for these targets after other workers had claimed the first `skip`.
    pub async fn has_job_for(&mut self, targets: &[OfferedTarget], skip: usize, now: Millis) -> Result<bool> {
        let mut found = 0;
        for (project, targets) in by_project(targets) {
            let query = queued_jobs(project, &targets, now).then_bind(" LIMIT ", skip + 1);
            found += self.all::<(i64, i64)>(query).await?.len();
            if found > skip {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A project's latest lease at a priority. Only the offered targets count, or a project with busy workers of its
    /// own would never get a turn on those that it shares.
    async fn last_turn(&mut self, project: &str, targets: &[&OfferedTarget], priority: i64) -> Result<Option<i64>> {
        let text = "SELECT last_lease FROM jobs
            WHERE project = $1 AND priority = $2 AND last_lease IS NOT NULL AND target || '' IN";
        let names = Vec::from_iter(targets.iter().map(|offered| offered.target.as_str()));
        let query = sql!(text, project, priority).then_list(&names).then(" ORDER BY last_lease DESC LIMIT 1");
        Ok(self.optional(query).await?.map(|(lease,)| lease))
    }
}

impl Transaction {
    /// The job to lease next. No other transaction can take it until this one ends.
    pub(super) async fn next_job(&mut self, targets: &[OfferedTarget], now: Millis) -> Result<Option<i64>> {
        let mut firsts = Vec::new();
        for (project, targets) in by_project(targets) {
            let query = queued_jobs(project, &targets, now).then(" LIMIT 1").then(self.skip_locked());
            if let Some((job, priority)) = self.optional::<(i64, i64)>(query).await? {
                firsts.push((priority, job, project, targets));
            }
        }
        let highest = firsts.iter().map(|(priority, ..)| *priority).max();
        firsts.retain(|(priority, ..)| Some(*priority) == highest);
        if let [(_, job, ..)] = firsts[..] {
            return Ok(Some(job));
        }
        let mut turns = Vec::new();
        for (priority, job, project, targets) in firsts {
            turns.push((self.last_turn(project, &targets, priority).await?, job));
        }
        Ok(turns.into_iter().min().map(|(_, job)| job))
    }
}
