//! A project's finished runs, cached for the views that read many of them.

mod find;
mod index;
mod latest;

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use portbot_store::{RunHeader, Store, TestNames};
use tokio::sync::Mutex;

pub use find::find_test;
pub use index::ByTarget;
pub use latest::{Latest, LatestResult, LatestTest, is_pass};

use crate::base::Result;
use crate::history::History;
use crate::projects::{Project, ProjectTarget};
use index::RunIndex;
use latest::TargetRuns;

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
        // Held throughout, since there is memory for only one to be built at a time.
        let mut cached = self.latest.lock().await;
        let mut targets = Vec::new();
        let lists = self.index.current().await?;
        for (name, target) in &self.project.targets {
            let landed = |run: &&RunHeader| history.is_landed(target.fork.as_deref(), run.landing, run.sha);
            let runs = lists[name].iter().filter(landed).take(RECENT_RUNS).cloned().collect();
            targets.push(TargetRuns { name: name.clone(), runs });
        }
        cached.take_if(|it| it.targets != targets);
        if let Some(cached) = &*cached {
            return Ok(cached.clone());
        }
        let mut manifests = BTreeSet::new();
        for (target, recent) in self.project.targets.values().zip(&targets) {
            let complete = recent.runs.iter().position(|run| run.is_complete).filter(|_| rotating(target).is_empty());
            manifests
                .extend(recent.runs.iter().take(complete.map_or(RECENT_RUNS, |at| at + 1)).map(|run| run.manifest));
        }
        let names = self.store.runs().names_in(self.project.name(), &Vec::from_iter(manifests)).await?;
        let mut results = Vec::new();
        for (index, (target, recent)) in self.project.targets.values().zip(&targets).enumerate() {
            results.extend(self.results_of(&names, (index, target), &recent.runs).await?.into_iter().flatten());
        }
        Ok(cached.insert(Arc::new(Latest::new(targets, results, names))).clone())
    }

    /// In the order of `names`. Older runs fill in what an incomplete run did not reach, and the rotating variants
    /// that it skipped.
    async fn results_of(
        &self,
        names: &TestNames,
        (index, target): (usize, &ProjectTarget),
        runs: &[RunHeader],
    ) -> Result<Vec<Option<LatestResult>>> {
        let mut resting = rotating(target);
        let (mut results, mut has_complete) = (vec![None; names.count()], false);
        for run in runs {
            let manifest = self.store.runs().manifest(run.manifest).await?;
            let unexpected = self.store.read().await?.unexpected_results(&[run.job]).await?;
            let unexpected: foldhash::HashMap<_, _> =
                unexpected.into_iter().map(|found| (found.test, found.outcome)).collect();
            let mut still_resting = resting.clone();
            for (number, outcome, listed) in manifest.iter() {
                let Some((place, key)) = names.place(number).zip(names.key(number)) else { continue };
                if !has_complete || resting.contains(key.variant) {
                    let outcome = unexpected.get(&number).copied().unwrap_or(outcome);
                    results[place].get_or_insert(LatestResult {
                        target: index as u16,
                        number: number as u32,
                        outcome,
                        listed,
                        job: run.job,
                    });
                }
                if run.is_complete && !still_resting.is_empty() {
                    still_resting.remove(key.variant);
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

fn rotating(target: &ProjectTarget) -> HashSet<&str> {
    let variants = target.plan.suites.iter().flat_map(|suite| &suite.variants);
    variants.filter(|variant| variant.rotate.is_some()).map(|variant| variant.name.as_str()).collect()
}
