//! Walks one test's outcomes on one target, from the newest commit down.

use std::sync::Arc;

use portbot_model::api::TestMark;
use portbot_model::{Outcome, Sha};
use portbot_results::regress::{Ending, Episode};
use portbot_store::{RepeatedResult, RunHeader, Store, TestManifest};

use super::TestHistories;
use crate::base::Result;
use crate::history::History;
use crate::projects::Project;
use crate::runs::{ByTarget, find_test, is_pass};

/// A test that the project has run at some time.
pub struct KnownTest {
    pub id: String,
    suite: String,
    /// By name, each with the number that the test has under it.
    pub variants: Vec<(String, i64)>,
    unexpected: Vec<RepeatedResult>,
    /// By job and test number: an index into `unexpected`.
    found: foldhash::HashMap<(i64, i64), usize>,
}

impl KnownTest {
    async fn find(store: &Store, project: &Project, text: &str) -> Result<Self> {
        let names = find_test(store, project, text).await?;
        let test = names.by_id().next().expect("exactly one test was found");
        let (numbers, keys): (Vec<_>, Vec<_>) = test.variants().unzip();
        let unexpected = store.read().await?.unexpected_results_of_tests(&numbers).await?;
        let places = (unexpected.iter().enumerate())
            .flat_map(|(place, result)| result.jobs().map(move |job| ((job, result.test), place)));
        let mut variants = Vec::from_iter(keys.iter().map(|key| key.variant.to_owned()).zip(numbers));
        variants.sort();
        Ok(Self {
            id: test.id.to_owned(),
            suite: keys[0].suite.to_owned(),
            variants,
            found: places.collect(),
            unexpected,
        })
    }

    /// Merges a run into the marks that newer runs of the same commit gave.
    fn add_older(&self, marks: &mut [Option<TestMark>], run: &RunHeader, manifest: &TestManifest) {
        for (mark, &(_, number)) in marks.iter_mut().zip(&self.variants) {
            let result = self.found.get(&(run.job, number)).map(|place| &self.unexpected[*place]);
            let (outcome, detail, assumed) = match (result, manifest.outcome(number)) {
                (Some(result), _) => (result.outcome, result.detail.clone(), false),
                (None, Some(outcome)) => (outcome, String::new(), false),
                (None, None) if run.is_complete && run.names_failures_only(&self.suite) => {
                    (Outcome::Pass, String::new(), true)
                }
                (None, None) => continue,
            };
            let older = TestMark { job: run.job, outcome, detail, assumed };
            *mark = Some(match mark.take() {
                Some(newer) => reconcile(newer, older),
                None => older,
            });
        }
    }
}

/// One commit that the target has tested.
pub struct ResultInRun {
    pub landing: u32,
    pub sha: Sha,
    /// One for each of [`KnownTest::variants`], which is `None` if that did not run.
    pub marks: Vec<Option<TestMark>>,
}

pub struct Timeline<'a> {
    pub owner: &'a TestHistories,
    pub project: &'a Project,
    pub history: Arc<History>,
    pub test: KnownTest,
    runs: Arc<ByTarget>,
}

impl<'a> Timeline<'a> {
    /// Takes the test's id, or search words that match only one id.
    pub async fn of(owner: &'a TestHistories, test: &str) -> Result<Self> {
        // Runs are read before failures, or a failure that was recorded in between would show as a pass.
        let runs = owner.runs.index.current().await?;
        let history = owner.repository.require_history()?;
        let project = &owner.project;
        Ok(Self { owner, project, history, test: KnownTest::find(&owner.store, project, test).await?, runs })
    }

    /// Walks down from the landing `through`, until `is_enough` returns true for a commit.
    pub async fn walk(
        &self,
        target: &str,
        through: u32,
        is_enough: impl Fn(&[ResultInRun]) -> bool,
    ) -> Result<Vec<ResultInRun>> {
        let fork = self.project.target(target)?.fork.as_deref();
        let headers = &self.runs[target];
        let runs = &headers[headers.partition_point(|run| run.landing > through)..];
        let report = self.owner.regressions.report.latest();
        let groups = report.targets.get(target).into_iter().flat_map(|(_, analysis)| &analysis.groups);
        let is_own = |episode: &&Episode| self.test.variants.iter().any(|(_, number)| is_about(episode, *number));
        let episodes = Vec::from_iter(groups.flat_map(|group| &group.episodes).filter(is_own));
        let mut sightings = Vec::new();
        for runs in runs.chunk_by(|a, b| a.landing == b.landing) {
            let Some(commit) = self.history.landing(fork, runs[0].landing) else { continue };
            let mut marks = None;
            for run in runs.iter().filter(|run| run.sha == commit.sha) {
                let manifest = self.owner.store.runs().manifest(run.manifest).await?;
                self.test.add_older(marks.get_or_insert_with(|| vec![None; self.test.variants.len()]), run, &manifest);
            }
            let Some(mut marks) = marks else { continue };
            for (mark, (_, number)) in marks.iter_mut().zip(&self.test.variants) {
                mark.take_if(|mark| mark.assumed && has_left(&episodes, *number, commit.landing));
            }
            sightings.push(ResultInRun { landing: commit.landing, sha: commit.sha, marks });
            if is_enough(&sightings) {
                break;
            }
        }
        Ok(sightings)
    }
}

fn is_about(episode: &Episode, number: i64) -> bool {
    episode.check.test().is_some_and(|test| test.number == number)
}

/// Whether a test was skipped or removed after its last failure before a landing. If so, its absence from a report is
/// no pass.
fn has_left(episodes: &[&Episode], number: i64, landing: u32) -> bool {
    let earlier = episodes.iter().filter(|episode| is_about(episode, number) && episode.last_bad < landing);
    earlier.max_by_key(|episode| episode.last_bad).and_then(|last| last.end).is_some_and(|end| end.how != Ending::Fixed)
}

/// Of two runs of one commit the newer wins, unless one failed and the other passed.
fn reconcile(newer: TestMark, older: TestMark) -> TestMark {
    match (newer.outcome, older.outcome) {
        (new, old) if new.is_failure() && is_pass(old) => TestMark { outcome: Outcome::Flaky, ..newer },
        (new, old) if is_pass(new) && old.is_failure() => TestMark { outcome: Outcome::Flaky, ..older },
        _ => newer,
    }
}
