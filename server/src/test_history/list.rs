//! Every test, with its latest outcome on each target.

use portbot_model::api::*;

use super::TestHistories;
use crate::base::{Result, SearchQuery, cursor, page};
use crate::runs::{Latest, LatestResult, LatestTest};

impl TestHistories {
    /// By id.
    pub async fn list(&self, search: &TestSearch, paging: &Paging) -> Result<Page<TestSummary>> {
        self.project.check_target(search.target.as_deref())?;
        let latest = self.runs.latest(&*self.repository.require_history()?).await?;
        let target = search.target.as_deref().and_then(|name| latest.target_index(name));
        let words = SearchQuery::new(&search.q);
        let is_wanted = |test: &LatestTest<'_>| {
            let mut results =
                test.results.iter().filter(|result| target.is_none_or(|target| target == result.target()));
            let is_shown = results.any(|result| match search.show.unwrap_or(TestChoice::All) {
                TestChoice::All => true,
                TestChoice::Failing => result.outcome.is_failure(),
                TestChoice::OnlyHere => latest.fails_only_here(*test, result),
            });
            is_shown && words.matches(test.id)
        };
        let after = cursor::<String>(paging)?.unwrap_or_default();
        let rest = latest.tests_from(&after).skip_while(|test| !after.is_empty() && test.id == after);
        let tests = rest.filter(is_wanted).map(|test| summary(&latest, test));
        Ok(page(tests, paging, |summary| summary.test.clone()))
    }
}

fn summary(latest: &Latest, test: LatestTest<'_>) -> TestSummary {
    let target = |result: &LatestResult| latest.targets[result.target()].name.clone();
    let mut fails_only_on: Vec<String> =
        test.results.iter().filter(|result| latest.fails_only_here(test, result)).map(target).collect();
    fails_only_on.dedup();
    let outcome = |result: &LatestResult| LatestOutcome {
        target: target(result),
        variant: latest.key(result).variant.to_owned(),
        outcome: result.outcome,
        job: result.job,
    };
    TestSummary { test: test.id.to_owned(), latest: test.results.iter().map(outcome).collect(), fails_only_on }
}
