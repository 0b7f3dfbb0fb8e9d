//! Tests across targets: their latest outcomes, one test's history, and two of its outputs side by side.

use std::collections::BTreeSet;

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "tests.html")]
struct List<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    /// The targets that any test on this page has.
    columns: BTreeSet<&'a str>,
    tests: &'a Page<TestSummary>,
}

impl List<'_> {
    /// The worst of a test's variants on a target, and whether the others fared differently.
    fn worst<'t>(&self, test: &'t TestSummary, target: &str) -> Option<(&'t LatestOutcome, bool)> {
        let outcomes = || test.latest.iter().filter(|latest| latest.target == target);
        let worst = outcomes().max_by_key(|latest| latest.outcome.severity())?;
        Some((
            worst,
            outcomes().filter(|latest| latest.outcome == worst.outcome).count() == 1 && outcomes().count() > 1,
        ))
    }
}

pub async fn list(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(search): Filter<TestSearch>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let tests = project.tests.list(&search, &paging).await?;
    let content = List {
        visit: &visit,
        links: Links::new(&project),
        targets: project.targets.keys().collect(),
        columns: tests.items.iter().flat_map(|test| &test.latest).map(|latest| latest.target.as_str()).collect(),
        tests: &tests,
    };
    visit.page(Some(&project), Section::Tests, "Tests", &content)
}

#[derive(Template)]
#[template(path = "test_history.html")]
struct History<'a> {
    visit: &'a Visit,
    links: Links,
    history: &'a TestHistory,
    /// The columns, by target.
    groups: Vec<&'a [TestColumn]>,
}

impl History<'_> {
    fn starts_group(&self, column: &usize) -> bool {
        let columns = &self.history.columns;
        let column = *column;
        column == 0 || columns[column - 1].target != columns[column].target
    }
}

pub async fn history(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(query): Filter<TestHistoryQuery>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let history = project.tests.history(&query, &paging).await?;
    let groups = history.columns.chunk_by(|a, b| a.target == b.target).collect();
    let content = History { visit: &visit, links: Links::new(&project), history: &history, groups };
    visit.page(Some(&project), Section::Tests, &history.test, &content)
}

#[derive(Template)]
#[template(path = "comparison.html")]
struct Compared<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    variants: Vec<&'a String>,
    comparison: &'a Comparison,
}

pub async fn compare(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(query): Filter<ComparisonQuery>,
) -> Result<Response> {
    let comparison = project.tests.compare(&query).await?;
    let content = Compared {
        visit: &visit,
        links: Links::new(&project),
        targets: project.targets.keys().collect(),
        variants: project.config.variants.keys().collect(),
        comparison: &comparison,
    };
    visit.page(Some(&project), Section::Tests, &format!("Output of {}", comparison.test), &content)
}
