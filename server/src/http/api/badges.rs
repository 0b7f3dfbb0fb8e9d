//! SVG badges for a README.

use askama::Template;
use axum::http::header;
use axum::response::IntoResponse;
use portbot_model::Status;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::base::{Error, Result};
use crate::http::access::Reader;
use crate::http::extract::{Path, PathProject};
use crate::http::services::Services;
use crate::projects::Project;

const GREEN: &str = "#1a7f37";
const AMBER: &str = "#9a6700";
const RED: &str = "#cf222e";
const GREY: &str = "#656d76";

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(port_badge)).routes(routes!(target_badge))
}

#[derive(Template)]
#[template(path = "badge.svg")]
struct Badge {
    label: String,
    value: String,
    colour: &'static str,
}

impl Badge {
    /// Text is stretched to this width, so that the badge fits in any font.
    fn width(text: &str) -> usize {
        text.chars().count() * 7
    }

    fn respond(self) -> Result<impl IntoResponse> {
        let svg = self.render().map_err(Error::internal)?;
        Ok(([(header::CONTENT_TYPE, "image/svg+xml"), (header::CACHE_CONTROL, "no-cache")], svg))
    }
}

fn label(project: &Project, subject: String) -> String {
    project.other_branch().map(|branch| format!("{subject} on {branch}")).unwrap_or(subject)
}

/// Draw how many commits a port owes
#[utoipa::path(get, path = "/projects/{project}/ports/{port}/badge.svg", tag = "badges",
    params(("project" = String, Path), ("port" = String, Path)), responses((status = OK, content_type = "image/svg+xml", body = String)))]
async fn port_badge(
    _: Reader,
    PathProject(project): PathProject,
    Path((_, port)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    let summary = project.tasks.snapshot().await?.port_summary(&port)?;
    let (value, colour) = match summary.owed {
        0 if summary.absent => ("absent".to_owned(), GREY),
        0 => ("caught up".to_owned(), GREEN),
        owed => (format!("{owed} owed"), AMBER),
    };
    Badge { label: label(&project, format!("{port} port")), value, colour }.respond()
}

/// Draw how a target stands
#[utoipa::path(get, path = "/projects/{project}/targets/{target}/badge.svg", tag = "badges",
    params(("project" = String, Path), ("target" = String, Path)), responses((status = OK, content_type = "image/svg+xml", body = String)))]
async fn target_badge(
    _: Reader,
    PathProject(project): PathProject,
    Path((_, target)): Path<(String, String)>,
) -> Result<impl IntoResponse> {
    project.target(&target)?;
    let summary = project.overview.summary().await?.targets.into_iter().find(|summary| summary.name == target);
    let is_waived = summary.as_ref().and_then(|summary| summary.latest.as_ref()).is_some_and(|cell| cell.waived);
    let (value, colour) =
        match summary.map(|summary| (summary.green, summary.stale, summary.latest.and_then(|cell| cell.status))) {
            Some((true, ..)) => ("passing", GREEN),
            Some((_, Some(_), _)) => ("stale", GREY),
            _ if is_waived => ("waived", AMBER),
            Some((.., Some(Status::Fail))) => ("failing", RED),
            Some((.., Some(Status::BuildError))) => ("not building", RED),
            Some((.., Some(Status::Incomplete))) => ("incomplete", AMBER),
            _ => ("pending", GREY),
        };
    Badge { label: label(&project, target), value: value.to_owned(), colour }.respond()
}
