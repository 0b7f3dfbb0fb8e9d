//! Packs runs for storing and reads them back, with caches of what is slow to decode.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use portbot_model::api::RunReport;

use super::encoding::{NewResult, ResultRow, TestKey, TestManifest, TestNames};
use super::names::NameStore;
use super::new_results::NewResults;
use super::outcomes::UnexpectedResult;
use super::packed::PackedRun;
use super::results::RunResults;
use super::timings;
use crate::codec::decompress;
use crate::error::{Result, damaged};
use crate::queue::JobRow;
use crate::sql::{Pool, sql};

/// A test's history reads every run's manifest, so the cache should fit hundreds of large ones.
const MANIFEST_CACHE_BYTES: u64 = 32 << 20;
/// Enough for someone who pages through a run, or compares two.
const CACHED_RUNS: u64 = 3;

#[derive(Clone)]
pub struct Runs {
    pool: Pool,
    pub(super) names: NameStore,
    manifests: Cache<i64, Arc<TestManifest>>,
    results_by_job: Cache<i64, Arc<RunResults>>,
}

impl Runs {
    pub(crate) fn new(pool: Pool) -> Self {
        let weigh = |_: &i64, manifest: &Arc<TestManifest>| manifest.size_in_bytes().try_into().unwrap_or(u32::MAX);
        Self {
            names: NameStore::new(pool.clone()),
            manifests: Cache::builder().max_capacity(MANIFEST_CACHE_BYTES).weigher(weigh).build(),
            results_by_job: Cache::builder().max_capacity(CACHED_RUNS).eviction_policy(EvictionPolicy::lru()).build(),
            pool,
        }
    }

    /// The names of these tests, and perhaps of others.
    pub async fn test_names(&self, project: &str, numbers: &[i64]) -> Result<Arc<TestNames>> {
        self.names.get(project, numbers.iter().map(|number| *number..number + 1).collect()).await
    }

    /// The names of the tests in these manifests, and perhaps of others.
    pub async fn names_in(&self, project: &str, manifests: &[i64]) -> Result<Arc<TestNames>> {
        let mut numbers = Vec::new();
        for id in manifests {
            numbers.extend(self.manifest(*id).await?.numbers());
        }
        self.names.get(project, numbers).await
    }

    /// Visits every test that the project has ever run, by number.
    pub async fn for_each_test(&self, project: &str, each: impl FnMut(i64, TestKey<'_>)) -> Result<()> {
        self.names.for_each(project, each).await
    }

    /// Searches all the tests that the project has ever run.
    pub async fn find_tests(&self, project: &str, is_wanted: impl Fn(TestKey<'_>) -> bool) -> Result<TestNames> {
        let mut found = TestNames::default();
        self.for_each_test(project, |number, key| {
            if is_wanted(key) {
                found.push(number, key);
            }
        })
        .await?;
        Ok(found)
    }

    pub async fn new_results(&self, project: &str) -> Result<NewResults> {
        Ok(NewResults::new(self.names.all(project).await?.unwrap_or_default()))
    }

    pub async fn pack_run(&self, (project, target): (&str, &str), mut report: RunReport) -> Result<PackedRun> {
        let mut results = self.new_results(project).await?;
        results.extend(take(&mut report.tests).into_iter());
        self.pack_results((project, target), report, results).await
    }

    /// Like [`Runs::pack_run`], but takes the results separately from their report.
    pub async fn pack_results(
        &self,
        (project, target): (&str, &str),
        report: RunReport,
        results: NewResults,
    ) -> Result<PackedRun> {
        let results = results.finish(&self.names, project).await?;
        self.pack_sorted((project, target), report, results).await
    }

    pub(super) async fn pack_sorted(
        &self,
        (project, target): (&str, &str),
        report: RunReport,
        results: Vec<NewResult>,
    ) -> Result<PackedRun> {
        let timings =
            if results.is_empty() { None } else { Some(timings::pack(&self.pool, project, target, &results).await?) };
        Ok(PackedRun::new(report, &TestManifest::of(&results), results, timings))
    }

    pub async fn manifest(&self, id: i64) -> Result<Arc<TestManifest>> {
        if let Some(manifest) = self.manifests.get(&id) {
            return Ok(manifest);
        }
        let query = sql!("SELECT zstd FROM rosters WHERE id = $1", id);
        let (bytes,): (Vec<u8>,) = self.pool.read().await?.one(query).await?;
        let manifest = Arc::new(TestManifest::decode(&decompress(&bytes)?)?);
        self.manifests.insert(id, manifest.clone());
        Ok(manifest)
    }

    /// Every result of a job's run. Empty if it has no run.
    pub async fn results(&self, job: &JobRow) -> Result<Arc<RunResults>> {
        let Some(run) = job.run.as_ref().filter(|run| !run.summary.counts.0.is_empty()) else {
            return Ok(Arc::default());
        };
        if let Some(results) = self.results_by_job.get(&job.id) {
            return Ok(results);
        }
        let manifest = self.manifest(run.manifest).await?;
        let names = self.names_in(&job.project, &[run.manifest]).await?;
        let (rows, details) = self.rows(job.id, &manifest).await?;
        if rows.last().is_some_and(|row| names.key(row.test).is_none()) {
            return Err(damaged("a test has no name"));
        }
        let results = Arc::new(RunResults { rows, names, details });
        self.results_by_job.insert(job.id, results.clone());
        // moka evicts lazily, and an entry can take tens of megabytes.
        self.results_by_job.run_pending_tasks();
        Ok(results)
    }

    /// A run's results, and their details by test.
    pub(super) async fn rows(
        &self,
        job: i64,
        manifest: &TestManifest,
    ) -> Result<(Vec<ResultRow>, HashMap<i64, String>)> {
        let row = |(test, outcome, listed)| ResultRow { test, outcome, listed, duration_ms: None, log: None };
        let mut rows: Vec<ResultRow> = manifest.iter().map(row).collect();
        let mut db = self.pool.read().await?;
        let mut details = timings::read_into(&mut db, job, &mut rows).await?;
        for UnexpectedResult { test, outcome, detail, .. } in db.unexpected_results(&[job]).await? {
            let index = rows.binary_search_by_key(&test, |row| row.test);
            let index = index.map_err(|_| damaged("a result's test is not in its run's manifest"))?;
            rows[index].outcome = outcome;
            details.insert(test, detail);
        }
        Ok((rows, details))
    }
}
