//! The commits whose references are wrong.

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "problems.html")]
struct Problems<'a> {
    visit: &'a Visit,
    links: Links,
    problems: Page<ReferenceProblem>,
}

pub async fn page(visit: Visit, PathProject(project): PathProject, Filter(paging): Filter<Paging>) -> Result<Response> {
    let problems = project.overview.reference_problems(&paging)?;
    let content = Problems { visit: &visit, links: Links::new(&project), problems };
    visit.page(Some(&project), Section::Tasks, "Reference problems", &content)
}
