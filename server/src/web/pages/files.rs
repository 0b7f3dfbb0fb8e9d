//! A port's files, and one of them with where each line came from and what it still lacks.

use serde::Deserialize;

use crate::slow::{Partial, Patience};
use crate::web::diff::Diff;
use crate::web::prelude::*;

#[derive(Template)]
#[template(path = "files.html")]
struct Files<'a> {
    links: Links,
    port: &'a str,
    files: Vec<PortFile>,
}

pub async fn list(
    visit: Visit,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let content =
        Files { links: Links::new(project), port: &port, files: views::files::list(&app, project, &port).await? };
    visit.page(Some(project), Section::Tasks, &format!("Files of {port}"), &content)
}

#[derive(Deserialize)]
pub struct FileQuery {
    path: String,
}

#[derive(Template)]
#[template(path = "file.html")]
struct Annotated<'a> {
    visit: &'a Visit,
    links: Links,
    port: &'a str,
    file: AnnotatedFile,
    awaited: Vec<&'static str>,
}

pub async fn annotated(
    visit: Visit,
    State(app): State<App>,
    Path((project, port)): Path<(String, String)>,
    Filter(FileQuery { path }): Filter<FileQuery>,
) -> Result<Response> {
    let project = app.project(&project)?;
    let Partial { ready: file, awaited } =
        views::files::annotate(&app, project, (&port, &path), Patience::of_page()).await?;
    let content = Annotated { visit: &visit, links: Links::new(project), port: &port, file, awaited };
    visit.page(Some(project), Section::Tasks, &path, &content)
}
