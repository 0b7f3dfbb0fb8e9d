//! What a port lacks today.

use crate::base::{Deadline, Partial};
use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "parity.html")]
struct ParityPage<'a> {
    visit: &'a Visit,
    links: Links,
    port: &'a str,
    gaps: Partial<Page<PortGap>>,
}

pub async fn page(
    visit: Visit,
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
    Filter(filter): Filter<ParityFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let gaps = project.overview.parity(&port, &filter, &paging, Deadline::for_page()).await?;
    let content = ParityPage { visit: &visit, links: Links::new(&project), port: &port, gaps };
    visit.page(Some(&project), Section::Tasks, &format!("What {port} lacks"), &content)
}
