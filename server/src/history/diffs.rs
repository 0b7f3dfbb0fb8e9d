//! Changes as people read them, file by file.

use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use portbot_model::Sha;
use portbot_model::api::FileDiff;
use portbot_model::text::printable;
use portbot_store::Store;
use tokio::io::AsyncReadExt;

use super::{Mirror, git};
use crate::base::{BackgroundCache, Deadline, Error, Result};

const MAX_DIFF_BYTES: u64 = 4 << 20;
const MAX_FILE_BYTES: usize = 200 << 10;
const MAX_FILES: usize = 200;
const DIFFS_AT_ONCE: usize = 2;

pub struct Diffs {
    store: Store,
    project: String,
    mirror: Mirror,
    /// By commit and paths.
    cache: BackgroundCache<(Sha, Vec<String>), Vec<FileDiff>>,
}

impl Diffs {
    pub fn new(store: Store, project: &str, mirror: Mirror) -> Self {
        let size_of = |files: &Vec<FileDiff>| files.iter().map(|file| file.path.len() + file.hunks.capacity()).sum();
        Self { store, project: project.to_owned(), mirror, cache: BackgroundCache::new(DIFFS_AT_ONCE, size_of) }
    }

    /// A commit's changes against its first parent, to `paths` or else to every file. Empty if it cannot be read, and
    /// `None` if the deadline comes first.
    pub async fn of_commit(&self, commit: Sha, paths: &[&str], deadline: Deadline) -> Option<Arc<Vec<FileDiff>>> {
        let paths: Vec<String> = paths.iter().take(MAX_FILES).map(|path| path.to_string()).collect();
        let key = (commit, paths.clone());
        let store = self.store.clone();
        let project = self.project.clone();
        let mirror = self.mirror.clone();
        let work = async move {
            match read(mirror.path(), commit, &paths).await {
                Err(error) => Ok(store.read().await?.commit_content(&project, commit).await?.ok_or(error)?.diff),
                read => read,
            }
        };
        self.cache.get(key, deadline, work).await.unwrap_or_else(|_| Some(Arc::default()))
    }

    /// Bypasses the cache.
    pub(super) async fn read_whole(&self, commit: Sha) -> Result<Vec<FileDiff>> {
        read(self.mirror.path(), commit, &[]).await
    }
}

async fn read(mirror: &Path, commit: Sha, paths: &[String]) -> Result<Vec<FileDiff>> {
    let mut show = git::command(mirror);
    show.args([
        "--literal-pathspecs",
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "--patch",
        "--root",
        "--no-commit-id",
    ]);
    show.args(["--diff-merges=first-parent", "--find-renames", &commit.to_string(), "--"]).args(paths);
    let mut git = show.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().map_err(Error::unavailable)?;
    let mut diff = Vec::new();
    git.stdout.take().expect("piped").take(MAX_DIFF_BYTES).read_to_end(&mut diff).await.map_err(Error::unavailable)?;
    if diff.is_empty() && !git.wait().await.is_ok_and(|status| status.success()) {
        return Err(Error::unavailable(format!("git cannot show {}", commit.short())));
    }
    let mut files = split_diff(&diff);
    if let Some(last) = files.last_mut() {
        last.truncated |= diff.len() as u64 == MAX_DIFF_BYTES;
    }
    Ok(files)
}

/// Cuts a git diff into its files.
pub fn split_diff(diff: &[u8]) -> Vec<FileDiff> {
    let mut files: Vec<FileDiff> = Vec::new();
    for line in String::from_utf8_lossy(diff).lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            let path = names
                .rsplit_once(" b/")
                .or(names.rsplit_once(" \"b/"))
                .map_or(names, |(_, path)| path.trim_end_matches('"'));
            files.push(FileDiff { path: printable(path), hunks: String::new(), truncated: false });
        } else if let Some(file) = files.last_mut().filter(|file| !file.hunks.is_empty() || line.starts_with("@@")) {
            file.truncated |= file.hunks.len() + line.len() > MAX_FILE_BYTES;
            if !file.truncated {
                file.hunks.extend([&printable(line), "\n"]);
            }
        }
    }
    files.truncate(MAX_FILES);
    files
}
