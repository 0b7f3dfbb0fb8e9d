//! The commits that a worker has fetched for one project, shared by all of its trees.

use std::fs;
use std::path::PathBuf;

use parking_lot::Mutex;
use portbot_model::Sha;
use tokio_util::sync::CancellationToken;

use super::git;
use crate::error::{JobError, OrInfra, Result};
use crate::fs::remove;

const SETTINGS: &[(&str, &str)] = &[
    ("protocol.version", "2"),
    // A garbage collection in the background would be killed when the fetch ends.
    ("gc.autoDetach", "false"),
    ("maintenance.autoDetach", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "300"),
];

/// Where a fetch goes, and the git settings that it needs.
pub struct Remote<'a> {
    pub url: &'a str,
    pub settings: &'a [(&'a str, &'a str)],
}

pub struct Store {
    folder: PathBuf,
    /// Held during a fetch. Slots often want one commit at once, and the first fetches it for all.
    last_fetched: Mutex<Option<Sha>>,
}

impl Store {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, last_fetched: Mutex::new(None) }
    }

    pub fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    /// Fetches one commit without its history, which may be incomplete upstream.
    pub fn fetch(&self, remote: &Remote, commit: Sha, abort: &CancellationToken) -> Result<()> {
        // The ref tells the next fetch what is here already.
        self.run_fetch(remote, commit, &["--depth=1"], &[&format!("+{commit}:refs/portbot/latest")], abort)
    }

    /// Fetches a commit with its ancestors, and the tags under the ref prefix `tags`, which may have changed.
    pub fn fetch_history(&self, remote: &Remote, commit: Sha, tags: &str, abort: &CancellationToken) -> Result<()> {
        *self.last_fetched.lock() = None;
        let refs = [&*format!("+{commit}:refs/portbot/history"), &format!("+{tags}/*:{tags}/*")];
        self.run_fetch(remote, commit, &["--update-shallow", "--prune"], &refs, abort)
    }

    /// The text of a `packed-refs` with the tags that were fetched under a prefix, and that of a `shallow`.
    pub fn history_files(&self, tags: &str, abort: &CancellationToken) -> Result<(Vec<u8>, Vec<u8>)> {
        let _no_fetch = self.last_fetched.lock();
        let format = format!("--format=%(objectname) refs/tags/%(refname:lstrip={})", tags.split('/').count());
        let mut list = git::local(&self.folder, &self.folder);
        list.env_remove("GIT_ATTR_SOURCE").args(["for-each-ref", &format, "--", tags]);
        Ok((git::run(list, abort)?, fs::read(self.folder.join("shallow")).unwrap_or_default()))
    }

    /// Fetches every branch in full, for a host that does not serve commits by hash.
    pub fn fetch_branches(&self, remote: &Remote, commit: Sha, abort: &CancellationToken) -> Result<()> {
        self.run_fetch(remote, commit, &["--depth=2147483647"], &["+refs/heads/*:refs/portbot/branches/*"], abort)
    }

    fn run_fetch(
        &self,
        remote: &Remote,
        commit: Sha,
        options: &[&str],
        refs: &[&str],
        abort: &CancellationToken,
    ) -> Result<()> {
        let mut last_fetched = self.last_fetched.lock();
        if *last_fetched == Some(commit) && self.objects().is_dir() {
            return Ok(());
        }
        self.make_ready().or_infra(format_args!("set up {}", self.folder.display()))?;
        let mut fetch = git::networked(&self.folder, &[SETTINGS, remote.settings].concat());
        fetch.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"]).args(options);
        fetch.args(["--", remote.url]).args(refs);
        git::run(fetch, abort).map_err(|stop| match stop {
            JobError::Infra(why) => JobError::Infra(format!("cannot fetch {}: {why}", commit.short())),
            other => other,
        })?;
        *last_fetched = Some(commit);
        Ok(())
    }

    fn make_ready(&self) -> std::io::Result<()> {
        if !self.folder.join("HEAD").exists() {
            git::create_git_dir(&self.folder, true)?;
            fs::write(self.folder.join("HEAD"), "ref: refs/heads/unused\n")?;
        }
        // No other fetch runs, so any lock is from one that was killed.
        let locks = ["shallow.lock", "packed-refs.lock", "refs/portbot/latest.lock", "refs/portbot/history.lock"];
        locks.iter().try_for_each(|lock| remove(&self.folder.join(lock)))
    }

    /// Deletes the store, to recover from any damage.
    pub fn discard(&self) -> Result<()> {
        let mut last_fetched = self.last_fetched.lock();
        *last_fetched = None;
        remove(&self.folder).or_infra(format_args!("remove {}", self.folder.display()))
    }
}
