//! A project's finished runs, cached for the views that read many of them.

mod index;
mod latest;

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use portbot_store::{RunHeader, Store, TestNames};

pub use index::ByTarget;
pub use latest::{Latest, LatestResult, LatestTest, is_pass};

use crate::base::Result;
use crate::history::History;
use crate::projects::{Project, ProjectTarget};
use index::RunIndex;
use latest::{TargetRuns, by_id};

/// How many runs to search for a complete one, and for the last run of each rotating variant.
const RECENT_RUNS: usize = 64;

pub struct Runs {
    store: Store,
    project: Arc<Project>,
    pub index: RunIndex,
    latest: Mutex<Option<Arc<Latest>>>,
}

impl Runs {
    pub fn new(store: Store, project: Arc<Project>) -> Self {
        Self { index: RunIndex::new(store.clone(), project.clone()), store, project, latest: Mutex::default() }
    }

    pub async fn latest(&self, history: &History) -> Result<Arc<Latest>> {
        let mut targets = Vec::new();
        let lists = self.index.current().await?;
        for (name, target) in &self.project.targets {
            let landed = |run: &&RunHeader| history.is_landed(target.fork.as_deref(), run.landing, run.sha);
            let runs = lists[name].iter().filter(landed).take(RECENT_RUNS).cloned().collect();
            targets.push(TargetRuns { name: name.clone(), runs });
        }
        let cache = || self.latest.lock();
        let names = self.store.runs().test_names(self.project.name()).await?;
        if let Some(cached) = cache().clone().filter(|it| it.targets == targets && Arc::ptr_eq(&it.names, &names)) {
            return Ok(cached);
        }
        let mut results = Vec::new();
        for (index, (target, recent)) in self.project.targets.values().zip(&targets).enumerate() {
            results.push(self.results_of(&names, (index, target), &recent.runs).await?);
        }
        let latest = Arc::new(Latest { targets, tests: by_id(&names, &results), names });
        *cache() = Some(latest.clone());
        Ok(latest)
    }

    /// Indexed by test number. Older runs fill in what an incomplete run did not reach, and the rotating variants that
    /// it skipped.
    async fn results_of(
        &self,
        names: &TestNames,
        (index, target): (usize, &ProjectTarget),
        runs: &[RunHeader],
    ) -> Result<Vec<Option<LatestResult>>> {
        let variants = target.plan.suites.iter().flat_map(|suite| &suite.variants);
        let mut resting: HashSet<&str> = variants.filter(|v| v.rotate.is_some()).map(|v| v.name.as_str()).collect();
        let (mut results, mut has_complete) = (vec![None; names.last() as usize + 1], false);
        for run in runs {
            let manifest = self.store.runs().manifest(run.manifest).await?;
            let unexpected = self.store.read().await?.unexpected_results(&[run.job]).await?;
            let unexpected: foldhash::HashMap<_, _> =
                unexpected.into_iter().map(|found| (found.test, found.outcome)).collect();
            let mut still_resting = resting.clone();
            for (number, outcome, listed) in manifest.iter() {
                let Some(key) = names.key(number) else { continue };
                if !has_complete || resting.contains(key.variant.as_str()) {
                    let outcome = unexpected.get(&number).copied().unwrap_or(outcome);
                    results[number as usize].get_or_insert(LatestResult {
                        target: index as u16,
                        number: number as u32,
                        outcome,
                        listed,
                        job: run.job,
                    });
                }
                if run.is_complete && !still_resting.is_empty() {
                    still_resting.remove(key.variant.as_str());
                }
            }
            (resting, has_complete) = (still_resting, has_complete || run.is_complete);
            if has_complete && resting.is_empty() {
                break;
            }
        }
        Ok(results)
    }
}
