//! `portbot job fetch`.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use portbot_client::{Client, Error};
use portbot_model::api::{Artifact, is_artifact_name};
use portbot_model::config::Size;

use crate::cli::output;

pub async fn fetch(client: &Client, job: i64, folder: &Path, json: bool) -> Result<()> {
    let artifacts = client.job(job).await?.artifacts;
    if artifacts.is_empty() {
        output::warn(format!(
            "job {job} has no artifacts: it had no crash and no file of [artifacts], or they are deleted"
        ));
    }
    let mut refusal = None;
    for artifact in &artifacts {
        ensure!(is_artifact_name(&artifact.name), "`{}` is no name for an artifact", artifact.name);
        let path = folder.join(&artifact.name);
        match download(client, job, artifact, &path).await.with_context(|| format!("cannot fetch {}", path.display())) {
            // Someone who may not have the cores still gets the rest.
            Err(error) if lacks_role(&error) => {
                refusal.get_or_insert(error);
                continue;
            }
            fetched => fetched?,
        }
        match json {
            true => output::json_lines([artifact])?,
            false => output::line(format!("{} ({})", path.display(), Size(artifact.size)))?,
        }
    }
    refusal.map_or(Ok(()), Err)
}

fn lacks_role(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref::<Error>(), Some(Error::Refused { status, .. }) if matches!(status.as_u16(), 401 | 403))
}

/// The file gets its name only when it is whole. A test chose that name, so it replaces nothing.
async fn download(client: &Client, job: i64, artifact: &Artifact, path: &Path) -> Result<()> {
    let mut download = client.artifact(job, artifact.id).await?;
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mode = Permissions::from_mode(if artifact.executable { 0o777 } else { 0o666 });
    let mut file = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
    while let Some(bytes) = download.chunk().await? {
        file.write_all(&bytes)?;
    }
    if path.exists() {
        ensure!(are_equal(path, file.path())?, "another file has that name; give --to an empty folder");
    } else {
        file.persist_noclobber(path).map_err(io::Error::from)?;
    }
    Ok(())
}

fn are_equal(first: &Path, second: &Path) -> io::Result<bool> {
    let bytes = |path| File::open(path).map(|file| BufReader::new(file).bytes().map_while(io::Result::ok));
    Ok(bytes(first)?.eq(bytes(second)?))
}
