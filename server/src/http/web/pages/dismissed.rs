//! The commits that got no task for a port, and why.

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "dismissed.html")]
struct DismissedPage<'a> {
    visit: &'a Visit,
    links: Links,
    port: &'a str,
    dismissed: Page<Dismissed>,
}

pub async fn page(
    visit: Visit,
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
    Filter(filter): Filter<DismissedFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let dismissed = project.tasks.dismissed(&port, &filter, &paging).await?;
    let content = DismissedPage { visit: &visit, links: Links::new(&project), port: &port, dismissed };
    visit.page(Some(&project), Section::Tasks, &format!("Dismissed for {port}"), &content)
}
