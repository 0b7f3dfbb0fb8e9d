//! A port's files, and one of them with where each line came from and what it still lacks.

use serde::Deserialize;

use crate::base::{Deadline, Partial};
use crate::http::web::diff::Diff;
use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "files.html")]
struct Files<'a> {
    links: Links,
    port: &'a str,
    files: Vec<PortFile>,
}

pub async fn list(
    visit: Visit,
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
) -> Result<Response> {
    let content = Files { links: Links::new(&project), port: &port, files: project.overview.port_files(&port).await? };
    visit.page(Some(&project), Section::Tasks, &format!("Files of {port}"), &content)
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
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
    Filter(FileQuery { path }): Filter<FileQuery>,
) -> Result<Response> {
    let Partial { ready: file, awaited } = project.overview.annotate((&port, &path), Deadline::for_page()).await?;
    let content = Annotated { visit: &visit, links: Links::new(&project), port: &port, file, awaited };
    visit.page(Some(&project), Section::Tasks, &path, &content)
}
