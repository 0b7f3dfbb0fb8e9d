//! Tests across targets and commits: the list of them, one test's history, and comparing its output.

mod comparison;
mod grid;
mod timeline;

use portbot_model::api::*;

pub use comparison::compare;
pub use grid::history;

use super::{Words, cursor, page};
use crate::latest::{Latest, LatestResult, LatestTest};
use crate::project::Project;
use crate::{App, Result};

/// By id.
pub async fn list(app: &App, project: &Project, search: &TestSearch, paging: &Paging) -> Result<Page<TestSummary>> {
    project.check_target(search.target.as_deref())?;
    let latest = Latest::read(app, project, &*project.require_history()?).await?;
    let target = search.target.as_deref().and_then(|name| latest.target_index(name));
    let words = Words::new(&search.q);
    let is_wanted = |test: &&LatestTest| {
        let mut results = test.results.iter().filter(|result| target.is_none_or(|target| target == result.target()));
        let is_shown = results.any(|result| match search.show.unwrap_or(TestChoice::All) {
            TestChoice::All => true,
            TestChoice::Failing => result.outcome.is_failure(),
            TestChoice::OnlyHere => latest.fails_only_here(test, result),
        });
        is_shown && words.are_in(&test.id)
    };
    let after = cursor::<String>(paging)?;
    let first = latest.tests.partition_point(|test| Some(&*test.id) <= after.as_deref());
    let tests = latest.tests[first..].iter().filter(is_wanted).map(|test| summary(&latest, test));
    Ok(page(tests, paging, |summary| summary.test.clone()))
}

fn summary(latest: &Latest, test: &LatestTest) -> TestSummary {
    let target = |result: &LatestResult| latest.targets[result.target()].name.clone();
    let mut fails_only_on: Vec<String> =
        test.results.iter().filter(|result| latest.fails_only_here(test, result)).map(target).collect();
    fails_only_on.dedup();
    let outcome = |result: &LatestResult| LatestOutcome {
        target: target(result),
        variant: latest.key(result).variant.clone(),
        outcome: result.outcome,
        job: result.job,
    };
    TestSummary { test: test.id.to_string(), latest: test.results.iter().map(outcome).collect(), fails_only_on }
}
