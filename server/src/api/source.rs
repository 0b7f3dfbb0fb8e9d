//! Serves a project's mirror to workers, as the fetching half of git's smart HTTP protocol.

use std::io::Read;
use std::process::Stdio;

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use portbot_model::Sha;
use tokio::io::AsyncWriteExt;
use tokio_util::io::ReaderStream;

use crate::access::Worker;
use crate::extract::{Body, Path};
use crate::project::Project;
use crate::upstream::{self, git};
use crate::{App, Error, Result};

const MAX_REQUEST_BYTES: u64 = 8 << 20;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/projects/{project}/git/info/refs", get(advertise))
        .route("/projects/{project}/git/git-upload-pack", post(send_pack))
}

async fn advertise(_: Worker, State(app): State<App>, Path(project): Path<String>) -> Result<Response> {
    let project = app.project(&project)?;
    if !project.mirror.path().join("HEAD").exists() {
        upstream::sync_detached(&app, project).await.map_err(Error::internal)?;
    }
    upload_pack(project, "advertisement", &["--advertise-refs"], Vec::new())
}

async fn send_pack(
    _: Worker,
    State(app): State<App>,
    Path(project): Path<String>,
    headers: HeaderMap,
    Body(body): Body,
) -> Result<Response> {
    let project = app.project(&project)?;
    let mut request = Vec::new();
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding == "gzip") {
        flate2::read::GzDecoder::new(&body[..])
            .take(MAX_REQUEST_BYTES)
            .read_to_end(&mut request)
            .map_err(Error::invalid)?;
    } else {
        request = body.into();
    }
    // The mirror may have been deleted, or another server may have seen the commit first.
    if let Some(wanted) = first_wanted(&request)
        && project.read_repo(move |repo| repo.resolve(&wanted.to_string())).await.is_err()
    {
        upstream::sync_detached(&app, project).await.map_err(Error::internal)?;
    }
    upload_pack(project, "result", &[], request)
}

fn first_wanted(request: &[u8]) -> Option<Sha> {
    String::from_utf8_lossy(request).split_once("want ")?.1.get(..40)?.parse().ok()
}

fn upload_pack(project: &Project, answer: &str, options: &[&str], request: Vec<u8>) -> Result<Response> {
    let mut command = git::command(project.mirror.path());
    // Version 2 lets a worker ask for any commit by its hash.
    command.env("GIT_PROTOCOL", "version=2").args(["upload-pack", "--stateless-rpc"]).args(options).arg(".");
    let mut git =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(Error::internal)?;
    let (mut input, output) = (git.stdin.take().expect("piped"), git.stdout.take().expect("piped"));
    tokio::spawn(async move { input.write_all(&request).await });
    // The stream owns the process, so a worker that hangs up ends it.
    let pack = ReaderStream::with_capacity(output, 64 << 10).inspect(move |_| _ = &git);
    let headers = [
        (header::CONTENT_TYPE, format!("application/x-git-upload-pack-{answer}")),
        (header::CACHE_CONTROL, "no-cache".into()),
    ];
    Ok((headers, axum::body::Body::from_stream(pack)).into_response())
}
