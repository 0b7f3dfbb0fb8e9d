//! Every test's latest outcome on each target and variant, worked out from the newest runs and cached.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use portbot_model::Outcome;

use crate::history::History;
use crate::project::{Project, ProjectTarget};
use crate::store::{NamedTest, RunStub, TestKey, TestNames};
use crate::{App, Result, run_list};

/// How far to look for a complete run, and for the turn of a rotating variant.
const RECENT_RUNS: usize = 64;

pub type LatestCache = Mutex<Option<Arc<Latest>>>;

pub struct Latest {
    /// In the project's order.
    pub targets: Vec<TargetRuns>,
    /// By id.
    pub tests: Vec<LatestTest>,
    pub names: Arc<TestNames>,
}

#[derive(PartialEq, Eq)]
pub struct TargetRuns {
    pub name: String,
    /// Newest first.
    pub runs: Vec<RunStub>,
}

pub struct LatestTest {
    pub id: Arc<str>,
    /// By target.
    pub results: Box<[LatestResult]>,
}

/// There is one for every test on every target, so it is kept small.
#[derive(Clone, Copy)]
pub struct LatestResult {
    target: u16,
    number: u32,
    pub outcome: Outcome,
    pub listed: bool,
    pub job: i64,
}

impl LatestResult {
    /// An index into [`Latest::targets`].
    pub fn target(&self) -> usize {
        self.target.into()
    }

    pub fn number(&self) -> i64 {
        self.number.into()
    }
}

pub fn is_pass(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Pass | Outcome::XPass)
}

impl TargetRuns {
    pub fn newest_complete(&self) -> Option<&RunStub> {
        self.runs.iter().find(|run| run.is_complete)
    }
}

impl LatestTest {
    pub fn on(&self, target: usize) -> impl Iterator<Item = &LatestResult> {
        self.results.iter().filter(move |result| result.target() == target)
    }
}

impl Latest {
    pub async fn read(app: &App, project: &Project, history: &History) -> Result<Arc<Self>> {
        let (mut targets, lists) = (Vec::new(), run_list::current(app, project).await?);
        for (name, target) in &project.targets {
            let landed = |run: &&RunStub| history.is_landed(target.fork.as_deref(), run.landing, run.sha);
            let runs = lists[name].iter().filter(landed).take(RECENT_RUNS).cloned().collect();
            targets.push(TargetRuns { name: name.clone(), runs });
        }
        let cache = || project.latest_tests.lock().expect("not poisoned");
        let names = app.store.test_names(project.name()).await?;
        if let Some(cached) = cache().clone().filter(|it| it.targets == targets && Arc::ptr_eq(&it.names, &names)) {
            return Ok(cached);
        }
        let mut results = Vec::new();
        for (index, (target, recent)) in project.targets.values().zip(&targets).enumerate() {
            results.push(results_of(app, &names, (index, target), &recent.runs).await?);
        }
        let latest = Arc::new(Self { targets, tests: by_id(&names, &results), names });
        *cache() = Some(latest.clone());
        Ok(latest)
    }

    pub fn key(&self, result: &LatestResult) -> &TestKey {
        self.names.key(result.number()).expect("results without a name were left out")
    }

    pub fn find(&self, id: &str) -> Option<&LatestTest> {
        self.tests.binary_search_by(|test| (*test.id).cmp(id)).ok().map(|index| &self.tests[index])
    }

    pub fn target_index(&self, name: &str) -> Option<usize> {
        self.targets.iter().position(|target| target.name == name)
    }

    /// Whether this is a failure, and the same variant passes on another target.
    pub fn fails_only_here(&self, test: &LatestTest, result: &LatestResult) -> bool {
        let passes_on = |(index, target): (usize, &TargetRuns)| match test.on(index).find(|r| r.number == result.number)
        {
            Some(other) => is_pass(other.outcome),
            None => target.newest_complete().is_some_and(|run| run.names_failures_only(&self.key(result).suite)),
        };
        result.outcome.is_failure() && self.targets.iter().enumerate().any(passes_on)
    }
}

/// By number. Older runs fill in what an incomplete run did not reach, and the rotating variants whose turn it was not.
async fn results_of(
    app: &App,
    names: &TestNames,
    (index, target): (usize, &ProjectTarget),
    runs: &[RunStub],
) -> Result<Vec<Option<LatestResult>>> {
    let variants = target.plan.suites.iter().flat_map(|suite| &suite.variants);
    let mut resting: HashSet<&str> = variants.filter(|v| v.rotate.is_some()).map(|v| v.name.as_str()).collect();
    let (mut results, mut has_complete) = (vec![None; names.last() as usize + 1], false);
    for run in runs {
        let roster = app.store.roster(run.roster).await?;
        let findings = app.store.read().await?.findings(&[run.job]).await?;
        let findings: foldhash::HashMap<_, _> = findings.into_iter().map(|found| (found.test, found.outcome)).collect();
        let mut still_resting = resting.clone();
        for (number, outcome, listed) in roster.iter() {
            let Some(key) = names.key(number) else { continue };
            if !has_complete || resting.contains(key.variant.as_str()) {
                let outcome = findings.get(&number).copied().unwrap_or(outcome);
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

fn by_id(names: &TestNames, by_target: &[Vec<Option<LatestResult>>]) -> Vec<LatestTest> {
    let mut own = Vec::new();
    let latest = |test: &NamedTest| {
        own.clear();
        own.extend(by_target.iter().flat_map(|results| test.numbers.iter().filter_map(|it| results[*it as usize])));
        (!own.is_empty()).then(|| LatestTest { id: test.id.clone(), results: own[..].into() })
    };
    names.by_id().iter().filter_map(latest).collect()
}
