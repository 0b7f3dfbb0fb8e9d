//! Queues probes: clean runs of a target's disabled tests, for workers with nothing else to do.
//!
//! A commit is probed once. The tests that pass are probed again on it, until they fail or have passed often enough. So
//! an idle branch gets no more jobs.

use std::collections::{BTreeMap, BTreeSet};

use portbot_model::api::JobState;
use portbot_model::{Millis, Purpose, Status};
use portbot_results::lists::Expect;
use portbot_store::{JobOptions, JobSelection, NewJob, Priority};

use super::builder::ReportBuilder;
use super::trials::{RuleRuns, is_proven};
use crate::base::Result;

/// A wildcard that matches more results than this disables a suite on purpose, and is not probed.
const MAX_TESTS_PER_RULE: usize = 1000;

/// `earlier` is the last probe, if that was of the same commit under the same configuration.
fn is_due(rule: &RuleRuns<'_>, earlier: Option<i64>) -> bool {
    let streak = rule.trial.as_ref().filter(|trial| trial.passes_in_a_row > 0 && !is_proven(trial));
    match (rule.expect, earlier) {
        // What is disabled everywhere is no porter's to mend.
        _ if !rule.is_specific => false,
        (Expect::Flaky | Expect::Slow, _) => false,
        (Expect::Skip, None) => true,
        // Ordinary runs already run such a test on every commit, so it is probed only once it has passed.
        (Expect::Fail, None) => streak.is_some(),
        (Expect::Skip | Expect::Fail, Some(job)) => streak.is_some_and(|trial| trial.job >= job),
    }
}

impl ReportBuilder<'_> {
    /// Returns when the next probe is due, if one is waiting.
    pub(super) async fn queue_probe(&self, rules: &BTreeMap<&str, RuleRuns<'_>>) -> Result<Option<Millis>> {
        let project = self.project.name();
        let probes = &self.project.config.probes;
        // The newest commit that built, since a probe of a broken one could tell nothing.
        let Some(built) = self.latest.targets[self.index].runs.first() else { return Ok(None) };
        if !probes.enabled || self.target.plan.suites.is_empty() || rules.is_empty() {
            return Ok(None);
        }
        let selection = JobSelection {
            target: Some(self.name),
            purpose: Some(Purpose::Probe),
            limit: Some(1),
            ..JobSelection::default()
        };
        let last = self.store.read().await?.jobs(project, selection).await?.pop();
        if last.as_ref().is_some_and(|job| matches!(job.state, JobState::Queued | JobState::Running)) {
            return Ok(None);
        }
        let last_run = last.as_ref().and_then(|job| job.run.as_ref()).map(|run| &run.summary);
        let earlier = last.as_ref().filter(|job| {
            let has_answered = last_run.is_some_and(|run| run.status != Status::Infra);
            has_answered && job.sha == built.sha && job.plan.as_ref() == Some(&self.target.digest)
        });
        let due = rules.values().filter(|rule| {
            rule.since_landing <= built.landing
                && rule.tests.len() <= MAX_TESTS_PER_RULE
                && is_due(rule, earlier.filter(|job| job.created_at >= rule.since_time).map(|job| job.id))
        });
        let only: BTreeSet<&str> = due.flat_map(|rule| &rule.tests).map(|(id, _)| &**id).collect();
        if only.is_empty() {
            return Ok(None);
        }
        let cancelled_at = last.as_ref().and_then(|job| job.cancelled.as_ref()).map(|(_, at)| *at);
        let turn = last_run.map(|run| run.finished_at).or(cancelled_at).map_or(0, |at| at + probes.every.millis());
        if turn > self.clock.now() {
            return Ok(Some(turn));
        }
        let probe = NewJob {
            target: self.name.to_owned(),
            // The key makes it one job, even if several servers queue it at once.
            key: format!("probe after {}", last.as_ref().map_or(0, |job| job.id)),
            sha: built.sha,
            landing: built.landing,
            purpose: Purpose::Probe,
            priority: Priority::Idle,
            options: JobOptions {
                clean: true,
                reuse: true,
                only: only.into_iter().map(str::to_owned).collect(),
                ..JobOptions::default()
            },
        };
        let mut db = self.store.write().await?;
        db.queue_jobs(project, vec![probe], self.clock.now()).await?;
        db.commit().await?;
        Ok(None)
    }
}
