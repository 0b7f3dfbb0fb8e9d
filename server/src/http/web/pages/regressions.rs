//! What broke, where and since which commit, and the tests that come and go.

use crate::http::services::ProjectServices;
use crate::http::web::evidence::Evidence;
use crate::http::web::links::with_query;
use crate::http::web::prelude::*;

/// All that is known of one regression. Its own page and its task's both show it.
#[derive(Template)]
#[template(path = "parts/regression.html")]
pub struct Report<'a> {
    pub visit: &'a Visit,
    pub links: Links,
    pub regression: Regression,
    evidence: Evidence,
}

impl askama::filters::HtmlSafe for Report<'_> {}

impl<'a> Report<'a> {
    pub async fn new(visit: &'a Visit, services: &Services, project: &ProjectServices, regression: Regression) -> Self {
        let evidence = Evidence::of(services, project, &regression).await;
        Self { visit, links: Links::new(project), regression, evidence }
    }

    fn comparison(&self, test: &FailingTest) -> String {
        let variant = test.variants.first().map_or("", String::as_str);
        let target = self.regression.target.as_str();
        let commit = self.regression.last_bad.hash.to_string();
        let side = [("test", test.test.as_str()), ("target", target), ("variant", variant), ("commit", &commit)];
        with_query(&self.links.to("tests/compare"), side)
    }
}

#[derive(Template)]
#[template(path = "regressions.html")]
struct List<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    regressions: Page<Regression>,
}

pub async fn list(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(filter): Filter<RegressionFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let regressions = project.regressions.list(&filter, &paging).await?;
    let targets = project.targets.keys().collect();
    let content = List { visit: &visit, links: Links::new(&project), targets, regressions };
    visit.page(Some(&project), Section::Regressions, "Regressions", &content)
}

#[derive(Template)]
#[template(path = "regression.html")]
struct Detail<'a> {
    report: &'a Report<'a>,
}

pub async fn detail(
    visit: Visit,
    State(services): State<Services>,
    PathProject(project): PathProject,
    Path((_, id)): Path<(String, String)>,
) -> Result<Response> {
    let regression = project.regressions.detail(&id).await?;
    let report = Report::new(&visit, &services, &project, regression).await;
    visit.page(Some(&project), Section::Regressions, &report.regression.title, &Detail { report: &report })
}

#[derive(Template)]
#[template(path = "flaky.html")]
struct Flaky<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    tests: Page<FlakyTest>,
}

pub async fn flaky(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(filter): Filter<FlakyFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let tests = project.regressions.flaky(&filter, &paging).await?;
    let content =
        Flaky { visit: &visit, links: Links::new(&project), targets: project.targets.keys().collect(), tests };
    visit.page(Some(&project), Section::Regressions, "Flaky tests", &content)
}
