//! How every port and target stands, at a glance.

use super::console::Matrix;
use crate::http::services::ProjectServices;
use crate::http::web::prelude::*;

const LATEST_COMMITS: u32 = 8;

#[derive(Template)]
#[template(path = "projects.html")]
struct Projects {
    projects: Vec<(Links, ProjectSummary)>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    visit: &'a Visit,
    links: Links,
    summary: ProjectSummary,
    /// Absent until the history has been read.
    latest: Option<Matrix>,
    broken: Vec<BrokenTarget>,
    /// Empty while the lists are being read.
    disabled: Vec<DisabledSummary>,
}

impl OverviewPage<'_> {
    /// A preset names ports that a project may not have yet, and those would only crowd the table.
    fn has_had_tasks(&self, port: &PortSummary) -> bool {
        port.owed + port.ported > 0
    }

    /// Of `targets`, the one that has been broken longest.
    fn most_broken(&self, targets: &[String]) -> Option<&BrokenTarget> {
        self.broken.iter().filter(|broken| targets.contains(&broken.target)).min_by_key(|broken| broken.since.landing)
    }

    /// Of `targets`, the one with the most rules.
    fn most_disabled(&self, targets: &[String]) -> Option<&DisabledSummary> {
        let own = self.disabled.iter().filter(|summary| summary.rules > 0 && targets.contains(&summary.target));
        own.max_by_key(|summary| summary.rules)
    }
}

pub async fn projects(visit: Visit, State(services): State<Services>) -> Result<Response> {
    if let [only] = services.projects().collect::<Vec<_>>()[..] {
        return overview(&visit, &services, only).await;
    }
    let mut projects = Vec::new();
    for project in services.projects() {
        projects.push((Links::new(project), services.summary(project).await?));
    }
    visit.page(None, Section::Overview, "Projects", &Projects { projects })
}

pub async fn project(
    visit: Visit,
    State(services): State<Services>,
    PathProject(project): PathProject,
) -> Result<Response> {
    overview(&visit, &services, &project).await
}

async fn overview(visit: &Visit, services: &Services, project: &ProjectServices) -> Result<Response> {
    let summary = services.summary(project).await?;
    let mut page = OverviewPage {
        visit,
        links: Links::new(project),
        summary,
        latest: None,
        broken: project.regressions.broken(),
        disabled: Vec::new(),
    };
    if page.summary.tip.is_some() {
        let rows = project.overview.console(&Default::default(), &Paging::first(LATEST_COMMITS)).await?;
        page.latest = Some(Matrix::new(project, None, rows.items));
        page.disabled = project.disabled.summaries().await.unwrap_or_default();
    }
    visit.page(Some(&project.project), Section::Overview, "Overview", &page)
}
