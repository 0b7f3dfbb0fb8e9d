//! Finds the results of a run that a recorded expectation has changed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use portbot_model::Outcome;
use portbot_results::regress::Excuse;
use portbot_store::{ExpectationRow, JobRow, RunRow, TestKey};

use super::Regressions;
use crate::base::Result;

type Excused = Arc<BTreeMap<i64, Excuse>>;

/// Keeps its last answer, with the manifest and the expectations that it was for. Nearly every run has the same.
#[derive(Default)]
pub struct Excuses {
    key: (i64, Vec<i64>),
    last: Excused,
}

impl Excuses {
    /// `recorded` is every expectation that the target has had.
    pub async fn of(
        &mut self,
        owner: &Regressions,
        recorded: &[ExpectationRow],
        (job, run): (&JobRow, &RunRow),
    ) -> Result<Excused> {
        let mut applied = Vec::from_iter(recorded.iter().filter(|row| {
            row.expectation.at <= run.summary.finished_at && row.expectation.applies_to_job(&job.options.only)
        }));
        let mut began = run.started_at;
        if began.is_none() && applied.iter().any(|row| row.withdrawn.is_some()) {
            // The uploads of one run share a lease, which the first of them began.
            began = owner.store.read().await?.leases_of(job.id).await?.first().map(|lease| lease.started_at);
        }
        applied.retain(|row| row.withdrawn.as_ref().is_none_or(|(_, at)| Some(*at) >= began));
        if applied.is_empty() {
            return Ok(Excused::default());
        }
        let key = (run.manifest, Vec::from_iter(applied.iter().map(|row| row.id)));
        if key != self.key {
            (self.last, self.key) = (Arc::new(owner.excused(&applied, run).await?), key);
        }
        Ok(self.last.clone())
    }
}

impl Regressions {
    async fn excused(&self, applied: &[&ExpectationRow], run: &RunRow) -> Result<BTreeMap<i64, Excuse>> {
        let manifest = self.store.runs().manifest(run.manifest).await?;
        let mut excused = BTreeMap::new();
        let mut suites = Vec::new();
        let mut failing_suites = HashSet::new();
        let visit = |number, key: TestKey<'_>| {
            let id = key.id();
            let covering = applied.iter().map(|row| &row.expectation).filter(|it| it.covers(&id, key.variant));
            let Some(strongest) = covering.max_by_key(|it| (it.is_flaky(), it.is_skip())) else {
                suites.extend(key.name.is_empty().then_some((id, number)));
                return;
            };
            let excuse = match (strongest.is_flaky(), strongest.is_skip()) {
                (true, _) => Excuse::Flaky,
                (false, true) => Excuse::Skip,
                (false, false) => Excuse::Failure,
            };
            excused.insert(number, excuse);
            if manifest.outcome(number) == Some(Outcome::XFail) {
                failing_suites.insert(key.suite.to_owned());
            }
        };
        self.store.runs().for_each_test(self.project.name(), visit).await?;
        let spoilt = suites.into_iter().filter(|(suite, _)| failing_suites.contains(suite));
        excused.extend(spoilt.map(|(_, number)| (number, Excuse::ExitStatus)));
        Ok(excused)
    }
}
