//! How every port and target stands, at a glance.

use super::console::Matrix;
use crate::project::Project;
use crate::web::prelude::*;

const LATEST_COMMITS: u32 = 8;
const OWN_TASKS: u32 = 10;

#[derive(Template)]
#[template(path = "projects.html")]
struct Projects {
    projects: Vec<(Links, ProjectSummary)>,
}

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    visit: &'a Visit,
    links: Links,
    summary: ProjectSummary,
    /// Absent until the history has been read.
    latest: Option<Matrix>,
    own_tasks: Vec<Task>,
    broken: Vec<BrokenTarget>,
    /// Empty while the lists are being read.
    disabled: Vec<DisabledSummary>,
}

impl Overview<'_> {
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

pub async fn front(visit: Visit, State(app): State<App>) -> Result<Response> {
    if let [only] = app.projects().collect::<Vec<_>>()[..] {
        return overview(&visit, &app, only).await;
    }
    let mut projects = Vec::new();
    for project in app.projects() {
        projects.push((Links::new(project), views::projects::summary(&app, project).await?));
    }
    visit.page(None, Section::Overview, "Projects", &Projects { projects })
}

pub async fn project(visit: Visit, State(app): State<App>, Path(project): Path<String>) -> Result<Response> {
    overview(&visit, &app, app.project(&project)?).await
}

async fn overview(visit: &Visit, app: &App, project: &Project) -> Result<Response> {
    let summary = views::projects::summary(app, project).await?;
    let mut page = Overview {
        visit,
        links: Links::new(project),
        summary,
        latest: None,
        own_tasks: Vec::new(),
        broken: views::regressions::broken(project),
        disabled: Vec::new(),
    };
    if page.summary.tip.is_some() {
        let rows = views::commits::console(app, project, &Default::default(), &Paging::first(LATEST_COMMITS)).await?;
        page.latest = Some(Matrix::new(project, None, rows.items));
        page.disabled = views::disabled::summaries(app, project).await.unwrap_or_default();
        if visit.caller.is_known() {
            let own = TaskFilter { assignee: Some(visit.caller.name.clone()), ..TaskFilter::default() };
            page.own_tasks = views::tasks::list(app, project, &own, &Paging::first(OWN_TASKS)).await?.items;
        }
    }
    visit.page(Some(project), Section::Overview, "Overview", &page)
}
