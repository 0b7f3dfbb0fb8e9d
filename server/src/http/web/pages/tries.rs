//! Patches that were built and tested, each judged against its base.

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "tries.html")]
struct List<'a> {
    visit: &'a Visit,
    links: Links,
    tries: Page<Try>,
}

pub async fn list(visit: Visit, PathProject(project): PathProject, Filter(paging): Filter<Paging>) -> Result<Response> {
    let content = List { visit: &visit, links: Links::new(&project), tries: project.tries.list(&paging).await? };
    visit.page(Some(&project), Section::Jobs, "Tries", &content)
}

#[derive(Template)]
#[template(path = "try.html")]
struct Detail<'a> {
    links: Links,
    tried: &'a Try,
}

pub async fn detail(visit: Visit, State(services): State<Services>, Path(id): Path<i64>) -> Result<Response> {
    let project = services.project_of_try(id).await?;
    let tried = project.tries.detail(id).await?;
    visit.page(
        Some(project),
        Section::Jobs,
        &format!("Try {id}"),
        &Detail { links: Links::new(project), tried: &tried },
    )
}
