//! The latest analysis of a project, for the views to read.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_model::api::Regression;
use portbot_results::regress::{Analysis, Check, Group, Seen, Timeline};
use portbot_store::TaskKey;

use super::catalog::check_number;

/// A regression, with the failures that belong to it.
pub struct TrackedRegression {
    pub regression: Regression,
    /// The key for its task, should a person name its culprit before it has one.
    pub(super) task_key: Option<TaskKey>,
    /// Each check's number, and the landings over which it failed.
    failures: Vec<(i64, RangeInclusive<u32>)>,
}

impl TrackedRegression {
    pub(super) fn new(regression: Regression, group: &Group, task_key: Option<TaskKey>) -> Self {
        let failures = group.episodes.iter().flat_map(|episode| {
            episode.checks.iter().map(|check| (check_number(*check), episode.onset.by..=episode.last_bad))
        });
        Self { regression, task_key, failures: failures.collect() }
    }

    pub fn landings(&self) -> RangeInclusive<u32> {
        self.regression.first_bad.landing..=self.regression.last_bad.landing
    }

    pub fn holds(&self, check: i64, landing: u32) -> bool {
        self.failures.iter().any(|(number, landings)| *number == check && landings.contains(&landing))
    }

    pub fn checks(&self) -> impl Iterator<Item = i64> {
        self.failures.iter().map(|(number, _)| *number)
    }
}

#[derive(Clone, Default)]
pub struct Report {
    /// The open ones oldest first, and then the others newest first.
    pub regressions: Arc<[TrackedRegression]>,
    pub targets: BTreeMap<String, (Arc<Timeline>, Arc<Analysis>)>,
    /// By target and check, for those that have been asked about.
    pub(super) run_counts: Arc<Mutex<BTreeMap<(String, Check), u32>>>,
}

impl Report {
    /// How many of a target's runs passed or failed a check.
    pub fn runs_of(&self, target: &str, check: Check) -> u32 {
        let count = || {
            let seen = self.targets[target].0.runs(..).map(|run| run.seen(check));
            seen.filter(|seen| matches!(seen, Some(Seen::Passed | Seen::Failed(_)))).count() as u32
        };
        *self.run_counts.lock().entry((target.to_owned(), check)).or_insert_with(count)
    }
}

#[derive(Default)]
pub struct ReportCache {
    report: Mutex<Arc<Report>>,
    /// Locked for writing while the tasks have been updated and the report has not.
    pub(super) publishing: tokio::sync::RwLock<()>,
}

impl ReportCache {
    pub fn latest(&self) -> Arc<Report> {
        self.report.lock().clone()
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut Report)) {
        change(Arc::make_mut(&mut self.report.lock()));
    }

    /// Like [`ReportCache::latest`], but waits for an update in progress, so that every task has its regression.
    pub async fn current(&self) -> Arc<Report> {
        let _published = self.publishing.read().await;
        self.latest()
    }
}
