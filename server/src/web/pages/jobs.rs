//! The jobs of a project.

use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "jobs.html")]
struct Jobs<'a> {
    visit: &'a Visit,
    links: Links,
    targets: Vec<&'a String>,
    jobs: Page<Job>,
}

pub async fn page(
    visit: Visit,
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(filter): Filter<JobFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let jobs = views::jobs::list(&app, project, &filter, &paging).await?;
    let content = Jobs { visit: &visit, links: Links::new(project), targets: project.targets.keys().collect(), jobs };
    visit.page(Some(project), Section::Jobs, "Jobs", &content)
}
