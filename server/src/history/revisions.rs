//! Turns the names that an operator writes into commits, fetching them if need be.

use anyhow::{Context, Result};
use portbot_ledger::{Commit, Ledger, LookupError};
use portbot_model::Sha;

use super::{Repository, Revision, git};

impl Repository {
    /// The commit that `start` or `baseline` names.
    pub async fn resolve_setting<'a>(&self, ledger: &'a Ledger, rev: &str) -> Result<&'a Commit> {
        let sha = self.resolve(ledger, Revision::tag_first(&self.project.config.project.repo, rev)).await?;
        ledger.commit(sha).context("its commit is not on the branch")
    }

    /// The commit that the operator means by a position, a hash, or any revision of upstream.
    pub async fn resolve(&self, ledger: &Ledger, revision: Revision<'_>) -> Result<Sha> {
        let rev = revision.name;
        let (name, steps) = rev.split_at(rev.find(['^', '~']).unwrap_or(rev.len()));
        match ledger.lookup(name).map(|commit| format!("{}{steps}", commit.sha)) {
            Ok(spelt_out) => self.mirror.read(move |repo| repo.resolve(&spelt_out)).await,
            Err(error @ LookupError::Ambiguous { .. }) => Err(error.into()),
            Err(LookupError::Unknown(_)) => {
                let fetched = self.mirror.fetch(revision).await;
                let last = self.mirror.last_fetched(revision).await;
                fetched
                    .ok()
                    .or(last)
                    .with_context(|| format!("`{rev}` names no commit; give a position such as r1234, a hash or a tag"))
            }
        }
    }

    /// The tip of the branch that a port lives on. `None` means upstream.
    pub async fn fetch_branch(&self, port: Option<&str>) -> Result<Sha> {
        let (repo, branch) = self.project.source(port);
        let revision = Revision::branch_first(repo, branch);
        if self.project.is_deleted() {
            let last = self.mirror.last_fetched(revision).await;
            return last.with_context(|| format!("`{branch}` was deleted upstream, and this server has no copy of it"));
        }
        let context = |what: &str| format!("cannot fetch {what} from {}", git::without_credentials(repo));
        let tip = self.mirror.fetch(revision).await.with_context(|| context(&format!("`{branch}`")))?;
        if self.project.config.checkout.history {
            self.mirror.fetch_tags(repo).await.with_context(|| context("the tags"))?;
        }
        Ok(tip)
    }
}
