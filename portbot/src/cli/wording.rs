//! How commits, jobs and variants are worded, wherever a command prints them.

use portbot_model::api::{Cell, CommitInfo, Job, Role};
use portbot_model::text::one_line;

/// `r34571`, marked if upstream has dropped it, or `-` for no commit.
pub fn label(commit: Option<&CommitInfo>) -> String {
    match commit {
        Some(commit) if commit.dropped => format!("{} (dropped)", commit.label()),
        Some(commit) => commit.label(),
        None => "-".to_owned(),
    }
}

/// One on each line, with its short hash and its title.
pub fn commits<'a>(commits: impl IntoIterator<Item = &'a CommitInfo>) -> String {
    let line =
        |commit: &CommitInfo| format!("{} {} {}", label(Some(commit)), commit.hash.short(), one_line(&commit.title));
    commits.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// `x87`, or `x87 [compiled]`.
pub fn with_variant(name: &str, variant: &str) -> String {
    if variant.is_empty() { name.to_owned() } else { format!("{name} [{variant}]") }
}

/// The status of its run, or its state while it has none.
pub fn job_result(job: &Job) -> String {
    job.run.as_ref().map_or_else(|| job.state.to_string(), |run| run.status.to_string())
}

pub fn job_counts(job: &Job) -> String {
    job.run.as_ref().map(|run| run.counts.to_string()).unwrap_or_default()
}

/// A console cell: its status with the count of failures, or else its state.
pub fn verdict(cell: Option<&Cell>) -> String {
    match cell.map(|cell| (cell.status, cell.state, cell.counts.failures())) {
        None => "-".to_owned(),
        Some((None, state, _)) => state.to_string(),
        Some((Some(status), _, 0)) => status.to_string(),
        Some((Some(status), _, failures)) => format!("{status} ({failures})"),
    }
}

pub fn roles(roles: &[Role]) -> String {
    roles.iter().map(|role| role.as_str()).collect::<Vec<_>>().join(", ")
}
