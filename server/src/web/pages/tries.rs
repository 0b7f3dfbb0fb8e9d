//! Patches that were built and tested, each judged against its base.

use crate::tries::view;
use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "tries.html")]
struct List<'a> {
    visit: &'a Visit,
    links: Links,
    tries: Page<Try>,
}

pub async fn list(
    visit: Visit,
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let content = List { visit: &visit, links: Links::new(project), tries: view::list(&app, project, &paging).await? };
    visit.page(Some(project), Section::Jobs, "Tries", &content)
}

#[derive(Template)]
#[template(path = "try.html")]
struct Detail<'a> {
    links: Links,
    tried: &'a Try,
}

pub async fn detail(visit: Visit, State(app): State<App>, Path(id): Path<i64>) -> Result<Response> {
    let tried = view::detail(&app, id).await?;
    let project = app.project(&tried.project)?;
    visit.page(
        Some(project),
        Section::Jobs,
        &format!("Try {id}"),
        &Detail { links: Links::new(project), tried: &tried },
    )
}
