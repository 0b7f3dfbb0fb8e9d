//! Changes as people read them, file by file.

use portbot_model::Sha;
use portbot_model::api::FileDiff;
use portbot_model::text::printable;
use tokio::io::AsyncReadExt;

use crate::project::Project;
use crate::upstream::git;

const MAX_DIFF_BYTES: u64 = 4 << 20;
const MAX_FILE_BYTES: usize = 200 << 10;
const MAX_FILES: usize = 200;

/// A commit's changes against its first parent, to `paths` or else to every file. Empty if it cannot be read.
pub async fn of_commit(project: &Project, commit: Sha, paths: &[&str]) -> Vec<FileDiff> {
    let mut show = git::command(project.mirror.path());
    show.args([
        "--literal-pathspecs",
        "-c",
        "core.quotePath=false",
        "diff-tree",
        "--patch",
        "--root",
        "--no-commit-id",
    ]);
    show.args(["--diff-merges=first-parent", "--find-renames", &commit.to_string(), "--"])
        .args(paths.iter().take(MAX_FILES));
    let Ok(mut git) = show.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null()).spawn() else {
        return Vec::new();
    };
    let mut diff = Vec::new();
    let _ = git.stdout.take().expect("piped").take(MAX_DIFF_BYTES).read_to_end(&mut diff).await;
    let mut files = split(&diff);
    if let Some(last) = files.last_mut() {
        last.truncated |= diff.len() as u64 == MAX_DIFF_BYTES;
    }
    files
}

/// Cuts a git diff into its files.
pub fn split(diff: &[u8]) -> Vec<FileDiff> {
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
