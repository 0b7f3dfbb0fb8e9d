//! Walks one test's outcomes on one target, from the newest commit down.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::api::TestMark;
use portbot_model::{Outcome, Sha};

use crate::history::History;
use crate::latest::is_pass;
use crate::project::Project;
use crate::store::{Finding, NamedTest, RunKind, RunStub};
use crate::views::Words;
use crate::{App, Error, Result};

/// How many commits are read between two looks at whether that is enough.
const BLOCK_COMMITS: usize = 64;

/// A test that the project has run at some time.
pub struct KnownTest {
    pub id: String,
    suite: String,
    /// The number that it has under each variant.
    pub variants: BTreeMap<String, i64>,
    /// By job and number.
    findings: foldhash::HashMap<(i64, i64), Finding>,
}

impl KnownTest {
    /// Takes its id, or words that only one id has.
    pub async fn find(app: &App, project: &Project, text: &str) -> Result<Self> {
        let (names, text) = (app.store.test_names(project.name()).await?, text.trim());
        let keys = |test: &NamedTest| Vec::from_iter(test.numbers.iter().filter_map(|n| Some((names.key(*n)?, *n))));
        let mut found = Vec::from_iter(names.find(text));
        if found.is_empty() {
            let is_named = |test: &&NamedTest| names.key(test.numbers[0]).is_some_and(|key| key.name == text);
            found = names.by_id().iter().filter(is_named).collect();
        }
        if found.is_empty() {
            let words = Words::new(&Some(text));
            found = names.by_id().iter().filter(|test| words.are_in(&test.id)).collect();
        }
        match found.as_slice() {
            [] => Err(Error::not_found(format!(
                "{} has never run a test `{text}`; `portbot test list` shows those it has",
                project.name()
            ))),
            [test] => {
                let findings = app.store.read().await?.findings_of(project.name(), &test.numbers).await?;
                Ok(Self {
                    id: test.id.to_string(),
                    suite: keys(test)[0].0.suite.clone(),
                    variants: keys(test).into_iter().map(|(key, number)| (key.variant.clone(), number)).collect(),
                    findings: findings.into_iter().map(|finding| ((finding.job, finding.test), finding)).collect(),
                })
            }
            _ => Err(Error::invalid(format!(
                "`{text}` fits {} tests; give one in full, such as: {}",
                found.len(),
                Vec::from_iter(found.iter().take(5).map(|test| &*test.id)).join(", ")
            ))),
        }
    }
}

/// One commit that the target has tested.
pub struct Sighting {
    pub landing: u32,
    pub sha: Sha,
    /// By variant. Empty if the test did not run.
    pub marks: BTreeMap<String, TestMark>,
}

pub struct Timeline<'a> {
    pub app: &'a App,
    pub project: &'a Project,
    pub history: &'a History,
    pub test: &'a KnownTest,
}

impl Timeline<'_> {
    /// Newest first, from the landing `through` down, until `is_enough` says so of what has been read.
    pub async fn walk(
        &self,
        target: &str,
        through: u32,
        is_enough: impl Fn(&[Sighting]) -> bool,
    ) -> Result<Vec<Sighting>> {
        let (fork, stubs) = (self.project.target(target)?.fork.as_deref(), self.runs(target).await?);
        let runs = &stubs.1[stubs.1.partition_point(|run| run.landing > through)..];
        let mut sightings = Vec::new();
        for runs in runs.chunk_by(|a, b| a.landing == b.landing) {
            let landed = self.history.landing(fork, runs[0].landing).map(|commit| commit.sha);
            let runs: Vec<&RunStub> = runs.iter().filter(|run| Some(run.sha) == landed).collect();
            if !runs.is_empty() {
                sightings.push(self.sighting(&runs).await?);
                if sightings.len().is_multiple_of(BLOCK_COMMITS) && is_enough(&sightings) {
                    break;
                }
            }
        }
        Ok(sightings)
    }

    /// Every run is announced, so the list stands until the next event.
    async fn runs(&self, target: &str) -> Result<Arc<(i64, Vec<RunStub>)>> {
        let (cache, target, mut db) = (&self.project.run_stubs, target.to_owned(), self.app.store.read().await?);
        let event = db.last_event().await?;
        if let Some(known) = cache.get(&target).filter(|known| known.0 == event) {
            return Ok(known);
        }
        let runs = db.run_stubs((self.project.name(), &target), RunKind::Whole, u32::MAX, usize::MAX).await?;
        Ok(cache.keep(target, (event, runs)))
    }

    /// `runs` are of one commit, newest first.
    async fn sighting(&self, runs: &[&RunStub]) -> Result<Sighting> {
        let mut marks: BTreeMap<String, TestMark> = BTreeMap::new();
        for run in runs {
            let roster = self.app.store.roster(run.roster).await?;
            for (variant, &number) in &self.test.variants {
                let (outcome, detail, assumed) =
                    match (self.test.findings.get(&(run.job, number)), roster.outcome(number)) {
                        (Some(finding), _) => (finding.outcome, finding.detail.clone(), false),
                        (None, Some(outcome)) => (outcome, String::new(), false),
                        (None, None) if run.is_complete && run.names_failures_only(&self.test.suite) => {
                            (Outcome::Pass, String::new(), true)
                        }
                        (None, None) => continue,
                    };
                let older = TestMark { job: run.job, outcome, detail, assumed };
                let mark = match marks.remove(variant) {
                    Some(newer) => reconcile(newer, older),
                    None => older,
                };
                marks.insert(variant.clone(), mark);
            }
        }
        Ok(Sighting { landing: runs[0].landing, sha: runs[0].sha, marks })
    }
}

/// Of two runs of one commit the newer speaks, unless one failed where the other passed.
fn reconcile(newer: TestMark, older: TestMark) -> TestMark {
    match (newer.outcome, older.outcome) {
        (new, old) if new.is_failure() && is_pass(old) => TestMark { outcome: Outcome::Flaky, ..newer },
        (new, old) if is_pass(new) && old.is_failure() => TestMark { outcome: Outcome::Flaky, ..older },
        _ => newer,
    }
}
