//! The one search box.

use axum::response::{IntoResponse, Redirect};

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "search.html")]
struct Results<'a> {
    links: Links,
    query: &'a str,
    found: Found,
}

pub async fn page(visit: Visit, PathProject(project): PathProject) -> Result<Response> {
    let query = visit.parameter("q");
    let links = Links::new(&project);
    let found = project.overview.search(&query).await?;
    match found.commits.first().filter(|_| found.exact) {
        Some(commit) => Ok(Redirect::to(&links.commit(commit)).into_response()),
        None => visit.page(Some(&project), Section::Search, "Search", &Results { links, query: &query, found }),
    }
}
