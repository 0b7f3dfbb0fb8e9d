//! A port's files, and one of them annotated line by line.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::api::{AnnotatedBlock, AnnotatedFile, LackedChange, PortFile, TaskKind};
use portbot_model::text::printable;
use sha2::{Digest, Sha256};

use super::diffs;
use crate::project::Project;
use crate::recent::Recent;
use crate::tasks::Snapshot;
use crate::upstream::git;
use crate::{App, Error, Result};

const MAX_FILE_BYTES: usize = 2 << 20;
const LACKS_WITH_HUNKS: usize = 20;

/// Each stretch of a file by its first line, with its commit and its length.
type Blame = BTreeMap<usize, (Sha, usize)>;
/// By path and the digest of the content.
pub type BlameCache = Recent<(String, [u8; 32]), Blame, 500>;

/// By path.
pub async fn list(app: &App, project: &Project, port: &str) -> Result<Vec<PortFile>> {
    project.port(port)?;
    let snapshot = Snapshot::read(app, project).await?;
    let tip = snapshot.history.tip(Some(port)).sha;
    let layout = snapshot.history.ledger.layout().clone();
    let paths = project
        .mirror
        .read(move |repo| repo.files_within(tip, &|folder| layout.reaches(folder)))
        .await
        .map_err(Error::unavailable)?;
    let own = paths.into_iter().filter(|path| snapshot.history.ledger.layout().owners(path).contains(&port));
    let mut owed: BTreeMap<String, u32> = own.map(|path| (path, 0)).collect();
    for task in snapshot.queue(port) {
        let mut paths: Vec<&str> =
            task.entry.iter().flat_map(|entry| &entry.files).map(|file| file.path.as_str()).collect();
        paths.sort_unstable();
        paths.dedup();
        paths.into_iter().for_each(|path| _ = owed.get_mut(path).map(|count| *count += 1));
    }
    Ok(owed.into_iter().map(|(path, owed)| PortFile { path, owed }).collect())
}

pub async fn annotate(app: &App, project: &Project, port: &str, path: &str) -> Result<AnnotatedFile> {
    project.port(port)?;
    let snapshot = Snapshot::read(app, project).await?;
    let (history, tip, wanted) = (&snapshot.history, snapshot.history.tip(Some(port)).sha, path.to_owned());
    let unknown = || Error::not_found(format!("port {port} has no file `{path}`; its page lists them"));
    if !history.ledger.layout().owners(path).contains(&port) || path.contains('\0') {
        return Err(unknown());
    }
    let content =
        project.mirror.read(move |repo| repo.blob(tip, &wanted)).await.map_err(Error::conflict)?.ok_or_else(unknown)?;
    if content.len() > MAX_FILE_BYTES {
        return Err(Error::too_large(format!("`{path}` is over {} MiB; use `git blame`", MAX_FILE_BYTES >> 20)));
    }
    let (blame, index) = (blame(project, tip, path, &content).await?, snapshot.index());
    let ported_by = |commit: Sha| {
        let tasks = index.touched_by(commit).iter().filter_map(|id| snapshot.task(*id).ok());
        let own = tasks.filter(|task| task.key.kind == TaskKind::Port && task.key.scope == port);
        own.filter(|task| task.closed_by().contains(&commit)).filter_map(|task| history.info(task.commit?)).collect()
    };
    let text = String::from_utf8_lossy(&content);
    let lines: Vec<&str> = text.lines().collect();
    let block = |(&first, &(commit, length)): (&usize, &(Sha, usize))| AnnotatedBlock {
        first_line: first as u32,
        lines: lines.iter().skip(first.saturating_sub(1)).take(length).map(|line| printable(line)).collect(),
        commit: history.info(commit),
        ported: ported_by(commit),
    };
    let blocks = blame.iter().map(block).collect();

    let mut lacks = Vec::new();
    for task in snapshot.queue(port) {
        let files = task.entry.iter().flat_map(|entry| &entry.files).filter(|file| file.path == path);
        let siblings: Vec<&str> = files.map(|file| file.sibling.as_str()).collect();
        if let Some(origin) = task.commit.filter(|_| !siblings.is_empty()) {
            let diff = if lacks.len() < LACKS_WITH_HUNKS {
                diffs::of_commit(project, origin, &siblings).await
            } else {
                Vec::new()
            };
            lacks.push(LackedChange { task: snapshot.describe(&task), diff });
        }
    }
    Ok(AnnotatedFile { path: path.to_owned(), blocks, lacks })
}

/// git goes through the file's whole history, so its answer is kept for as long as the file and its commits stand.
async fn blame(project: &Project, tip: Sha, path: &str, content: &[u8]) -> Result<Arc<Blame>> {
    let (key, history) = ((path.to_owned(), Sha256::digest(content).into()), project.require_history()?);
    let stands = |blame: &Arc<Blame>| blame.values().all(|(commit, _)| history.ledger.commit(*commit).is_some());
    if let Some(blame) = project.blames.get(&key).filter(stands) {
        return Ok(blame);
    }
    let answer = git::run(project.mirror.path(), ["blame", "--incremental", &tip.to_string(), "--", path]).await;
    let answer = answer.map_err(|error| Error::conflict(format!("cannot annotate `{path}`: {error}")))?;
    Ok(project.blames.keep(key, stretches(&answer)))
}

/// Reads what `git blame --incremental` prints.
fn stretches(blame: &str) -> Blame {
    let stretch = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [commit, _, first, length] => Some((first.parse().ok()?, (commit.parse().ok()?, length.parse().ok()?))),
        _ => None,
    };
    blame.lines().filter_map(stretch).collect()
}
