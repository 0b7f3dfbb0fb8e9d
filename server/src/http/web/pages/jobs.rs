//! The jobs of a project.

use crate::http::web::prelude::*;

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
    PathProject(project): PathProject,
    Filter(filter): Filter<JobFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let jobs = project.queue.list(&filter, &paging).await?;
    let content = Jobs { visit: &visit, links: Links::new(&project), targets: project.targets.keys().collect(), jobs };
    visit.page(Some(&project), Section::Jobs, "Jobs", &content)
}
