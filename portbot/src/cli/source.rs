//! A repository that a command reads: a local one in place, or a URL through a mirror in the user's cache.

use std::fs::File;

use anyhow::{Context, Result};
use portbot_git::Repo;
use portbot_ledger::{Commit, Ledger, LookupError};
use portbot_model::Sha;
use portbot_server::{Mirror, Revision, without_credentials};
use sha2::{Digest, Sha256};

use crate::cli::config_file::is_url;
use crate::cli::{home, output};

pub struct Source {
    pub repo: Repo,
    /// The commit that the branch names.
    pub tip: Sha,
    location: String,
    mirror: Option<Mirror>,
}

impl Source {
    pub async fn open(location: &str, branch: &str) -> Result<Self> {
        if !is_url(location) {
            let repo = Repo::open(location)?;
            repo.require_contents()?;
            return Ok(Self { tip: repo.resolve(branch)?, repo, location: location.to_owned(), mirror: None });
        }
        let mirror = Mirror::new(home::mirrors_folder()?.join(hex::encode(&Sha256::digest(location)[..8])));
        let fetched = fetch(&mirror, Revision::branch_first(location, branch)).await;
        let tip = fetched.with_context(|| format!("cannot fetch `{branch}` from {}", without_credentials(location)))?;
        Ok(Self { repo: Repo::open(mirror.path())?, tip, location: location.to_owned(), mirror: Some(mirror) })
    }

    /// The commit that a position, a hash or a tag names, as the server reads `baseline`.
    pub async fn resolve_setting<'a>(&mut self, ledger: &'a Ledger, rev: &str) -> Result<&'a Commit> {
        let (name, steps) = rev.split_at(rev.find(['^', '~']).unwrap_or(rev.len()));
        let found = match (ledger.lookup(name), &self.mirror) {
            (Ok(commit), _) => self.repo.resolve(&format!("{}{steps}", commit.sha)).ok(),
            (Err(error @ LookupError::Ambiguous { .. }), _) => return Err(error.into()),
            (Err(_), Some(mirror)) => fetch(mirror, Revision::tag_first(&self.location, rev)).await.ok(),
            (Err(_), None) => self.repo.resolve(&format!("refs/tags/{rev}")).or_else(|_| self.repo.resolve(rev)).ok(),
        };
        let found =
            found.with_context(|| format!("`{rev}` names no commit; give a position such as r1234, a hash or a tag"));
        ledger.commit(found?).context("its commit is not on the branch")
    }
}

/// A mirror has one writer at a time, so this waits for any other command that is fetching into it.
async fn fetch(mirror: &Mirror, revision: Revision<'_>) -> Result<Sha> {
    let _fetching = output::spinner("Fetching");
    let folder = mirror.path().with_file_name("");
    let lock = std::fs::create_dir_all(&folder).and_then(|()| File::create(mirror.path().with_extension("lock")));
    let lock = lock.with_context(|| format!("cannot write to {}; set XDG_CACHE_HOME", folder.display()))?;
    lock.lock()?;
    Ok(mirror.fetch(revision).await?)
}
