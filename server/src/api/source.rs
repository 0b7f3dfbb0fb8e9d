//! Serves a project's mirror to workers: as the fetching half of git's smart HTTP protocol, and by a shortcut.

use std::io::{Read, Write};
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
use crate::extract::{Body, Path, Query};
use crate::project::Project;
use crate::upstream::{self, git};
use crate::{App, Error, Result};

const MAX_REQUEST_BYTES: u64 = 8 << 20;
/// Beyond this, the deltas of a real fetch are worth its half a dozen processes.
const MAX_CHANGES_BYTES: usize = 2 << 20;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/projects/{project}/git/info/refs", get(advertise))
        .route("/projects/{project}/git/git-upload-pack", post(send_pack))
        .route("/projects/{project}/git/changes", get(send_changes))
}

#[derive(serde::Deserialize)]
struct Step {
    have: Sha,
    want: Sha,
}

/// Each object that `want` has and `have` lacks: its 20-byte id, a 4-byte big-endian length, and git's loose form of it.
async fn send_changes(
    _: Worker,
    State(app): State<App>,
    Path(project): Path<String>,
    Query(Step { have, want }): Query<Step>,
) -> Result<Vec<u8>> {
    let append = |mut answer: Vec<u8>, (id, object): &(Sha, Vec<u8>)| {
        let mut loose = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        let loose = loose.write_all(object).and_then(|()| loose.finish()).expect("writing to memory cannot fail");
        answer.extend([&id.0[..], &(loose.len() as u32).to_be_bytes(), &loose].concat());
        answer
    };
    let changes = app.project(&project)?.mirror.read(move |repo| {
        Ok(repo.objects_beyond(have, want, MAX_CHANGES_BYTES)?.map(|objects| objects.iter().fold(Vec::new(), append)))
    });
    changes.await.ok().flatten().ok_or_else(|| Error::not_found("there is no shortcut between those; fetch with git"))
}

async fn advertise(_: Worker, State(app): State<App>, Path(project): Path<String>) -> Result<Response> {
    let project = app.project(&project)?;
    if !project.mirror.path().join("HEAD").exists() {
        upstream::sync_detached(&app, project).await?;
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
    if let Some(wanted) = first_wanted(&request) {
        // The mirror may have been deleted, or another server may have seen the commit first.
        if project.mirror.read(move |repo| repo.resolve(&wanted.to_string())).await.is_err() {
            upstream::sync_detached(&app, project).await?;
        }
        if project.mirror.lacks_files_of(wanted).await {
            let cause = "ERR the project's `repo` lacks some files of this commit, as a partial clone does; \
                         give a full clone or its URL";
            // A packet of git's protocol: its length in hex, these four digits included, and then the text.
            return Ok((answer_headers("result"), format!("{:04x}{cause}", cause.len() + 4)).into_response());
        }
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
    Ok((answer_headers(answer), axum::body::Body::from_stream(pack)).into_response())
}

fn answer_headers(answer: &str) -> [(header::HeaderName, String); 2] {
    [
        (header::CONTENT_TYPE, format!("application/x-git-upload-pack-{answer}")),
        (header::CACHE_CONTROL, "no-cache".into()),
    ]
}
