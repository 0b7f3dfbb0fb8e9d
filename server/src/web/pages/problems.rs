//! The commits whose references are wrong.

use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "problems.html")]
struct Problems<'a> {
    visit: &'a Visit,
    links: Links,
    problems: Page<ReferenceProblem>,
}

pub async fn page(
    visit: Visit,
    State(app): State<App>,
    Path(project): Path<String>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let problems = views::commits::reference_problems(project, &paging)?;
    let content = Problems { visit: &visit, links: Links::new(project), problems };
    visit.page(Some(project), Section::Tasks, "Reference problems", &content)
}
