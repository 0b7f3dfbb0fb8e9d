//! Runs `git` so that no file written by a step can change what it does.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io};

use tokio_util::sync::CancellationToken;

use crate::error::{JobError, Result};
use crate::process::{self, Limits, Output};
use crate::programs::worker_path;

const LIMITS: Limits = Limits::total(Duration::from_secs(3600));
/// These point git at another repository. The worker inherits them if a git hook started it.
const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A command on one checkout. It reads no settings but those in `git_dir`, so no hook or filter can run.
pub fn local(git_dir: &Path, work_tree: &Path) -> Command {
    let mut command = process::supervised();
    command.env_clear().env("PATH", worker_path()).env("LC_ALL", "C");
    command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_CONFIG_GLOBAL", "/dev/null");
    // Attributes come from the commit, and not from a file that a step left.
    command.env("GIT_ATTR_SOURCE", "HEAD");
    command.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", work_tree).current_dir(work_tree).arg("git");
    command
}

/// A command that uses the network, with the operator's proxies, certificates and credentials. `settings` are passed in
/// the environment, where other users cannot read them.
pub fn networked(git_dir: &Path, settings: &[(&str, &str)]) -> Command {
    let mut command = process::supervised();
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command.env_remove("PORTBOT_TOKEN").env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
    let inherited = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    for (index, (key, value)) in (inherited..).zip(settings) {
        command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    command.env("GIT_CONFIG_COUNT", (inherited + settings.len()).to_string());
    command.env("GIT_DIR", git_dir).current_dir(git_dir).arg("git");
    command
}

/// Returns the command's standard output. If it fails, the error is [`JobError::Infra`] with git's message.
pub fn run(command: Command, abort: &CancellationToken) -> Result<Vec<u8>> {
    let mut answer = Vec::new();
    let finished = process::run(command, Output::Capture(&mut answer), LIMITS, abort, &mut |_| {})?;
    if finished.ok() { Ok(answer) } else { Err(JobError::Infra(finished.failure_reason())) }
}

/// Creates a git folder without `HEAD`. Unlike `git init`, it always uses SHA-1 and refs in files, whatever the user's
/// defaults are.
pub fn create_git_dir(folder: &Path, bare: bool) -> io::Result<()> {
    fs::create_dir_all(folder.join("objects/info"))?;
    fs::create_dir_all(folder.join("refs"))?;
    let config = format!("[core]\nrepositoryformatversion = 0\nbare = {bare}\n[submodule]\nactive = .\n");
    fs::write(folder.join("config"), config)
}

/// Has git check out only what `patterns` match.
pub fn make_sparse(folder: &Path, patterns: &str) -> io::Result<()> {
    fs::create_dir_all(folder.join("info"))?;
    fs::write(folder.join("info/sparse-checkout"), patterns)?;
    fs::write(folder.join("config"), fs::read_to_string(folder.join("config"))? + "[core]\nsparseCheckout = true\n")
}
