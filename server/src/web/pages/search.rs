//! The one search box.

use axum::response::{IntoResponse, Redirect};

use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    links: Links,
    query: &'a str,
    found: Found,
}

pub async fn page(visit: Visit, State(app): State<App>, Path(project): Path<String>) -> Result<Response> {
    let (project, query) = (app.project(&project)?, visit.parameter("q"));
    let (links, found) = (Links::new(project), views::search::search(&app, project, &query).await?);
    match found.commits.first().filter(|_| found.exact) {
        Some(commit) => Ok(Redirect::to(&links.commit(commit)).into_response()),
        None => visit.page(Some(project), Section::Search, "Search", &Results { links, query: &query, found }),
    }
}
