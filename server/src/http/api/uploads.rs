//! The routes for a team that keeps its own CI.

use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_model::api::*;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::common::RawBytes;
use crate::auth::Caller;
use crate::base::{Error, Result};
use crate::http::access::Worker;
use crate::http::body::{Body, body_limit};
use crate::http::extract::{Json, JsonAndBody, PathProject, Query};
use crate::http::services::{ProjectServices, Services};
use crate::uploads::DecodedUpload;

/// Leaves room for base64 and the labels.
const MAX_BODY_BYTES: usize = MAX_UPLOAD_BYTES / 2 * 3;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(upload_reports))
        .routes(routes!(upload_report))
        .layer(body_limit(MAX_BODY_BYTES))
}

/// Upload a commit's test reports
///
/// Uploads with the same commit, target and attempt add up to one run, and a repeated one adds nothing. The answer is
/// the job that holds the run now.
#[utoipa::path(post, path = "/projects/{project}/uploads", tag = "tests", security(("token" = ["worker"])),
    params(("project" = String, Path)), request_body = Upload, responses((status = OK, body = Job)))]
async fn upload_reports(
    Worker(caller): Worker,
    PathProject(project): PathProject,
    JsonAndBody(Upload { place, reports, build_error }, _body): JsonAndBody<Upload>,
) -> Result<Json<Job>> {
    let decode = |(index, UploadedReport { label, content })| match BASE64_STANDARD.decode(content) {
        Ok(bytes) => Ok((label, bytes.into())),
        Err(error) => Err(Error::invalid(format!("reports[{index}].content must be base64 on one line: {error}"))),
    };
    let reports = reports.into_iter().enumerate().map(decode).collect::<Result<_>>()?;
    receive(&project, &caller, DecodedUpload { place, reports, build_error }).await.map(Json)
}

/// Upload one test report, as it is
#[utoipa::path(post, path = "/projects/{project}/uploads/file", tag = "tests", security(("token" = ["worker"])),
    params(("project" = String, Path), UploadPlace, ReportLabel),
    request_body(content = RawBytes, content_type = "application/octet-stream"), responses((status = OK, body = Job)))]
async fn upload_report(
    Worker(caller): Worker,
    PathProject(project): PathProject,
    Query(place): Query<UploadPlace>,
    Query(label): Query<ReportLabel>,
    Body(bytes): Body,
) -> Result<Json<Job>> {
    let upload = DecodedUpload { place, reports: vec![(label, bytes)], build_error: None };
    receive(&project, &caller, upload).await.map(Json)
}

async fn receive(project: &ProjectServices, caller: &Caller, upload: DecodedUpload) -> Result<Job> {
    project.target(&upload.place.target)?;
    // A CI often reports on a commit before the next poll has found it.
    if project.repository.history().is_none_or(|history| history.lookup(&upload.place.commit).is_err()) {
        project.syncer.sync_now().await?;
    }
    project.uploads.receive(caller, upload).await
}
