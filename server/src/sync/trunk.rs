//! Keeps a branch in step with the default branch, the trunk, whose ports decide what the branch owes.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_ledger::Ledger;
use portbot_model::{Millis, Sha};
use tokio::sync::watch;

use super::Syncer;
use crate::base::{Result, Step};

/// How often a branch looks whether the trunk has been read.
const WAIT: Duration = Duration::from_millis(20);

impl Syncer {
    /// `None` on the trunk itself. `moved` is the branch's tip, if that is new.
    ///
    /// It is boxed, since it is part of a sync and starts another.
    pub(super) fn trunk_tip(&self, moved: Option<Sha>) -> BoxFuture<'_, anyhow::Result<Option<Sha>>> {
        async move {
            let Some(trunk) = &self.trunk else { return Ok(None) };
            // A new commit may be, or repeat, one that the trunk has not fetched yet. It would count as the branch's own.
            if moved.is_some() {
                trunk.sync_now().await?;
            }
            let history = trunk.repository.require_history().context("cannot read the default branch")?;
            if let Some(tip) = moved.filter(|_| self.project.is_deleted()) {
                self.repository.mirror.keep(tip, history.tip(None).sha).await?;
            }
            Ok(Some(history.tip(None).sha))
        }
        .boxed()
    }

    /// Adds what a branch owes for its backports to its ledger. It waits until the trunk has been read once.
    pub(super) async fn compare_with_trunk(&self, mut ledger: Ledger) -> anyhow::Result<Ledger> {
        let Some(trunk) = self.trunk.as_ref().map(|trunk| &trunk.repository) else { return Ok(ledger) };
        while trunk.history().is_none() && trunk.sync_status().failure.is_none() {
            tokio::time::sleep(WAIT).await;
        }
        let trunk = trunk.require_history().context("cannot read the default branch")?;
        let compared =
            self.repository.mirror.read(move |repo| ledger.compare_with(repo, &trunk.ledger).map(|()| ledger));
        compared.await.context("cannot compare the branch with the default one")
    }
}

/// Has a branch sync when the trunk has moved.
pub struct TrunkWatcher(pub Arc<Syncer>);

impl Step for TrunkWatcher {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async {
            let branch = &self.0;
            drop(branch.repository.sync_lock.lock().await);
            let tip = branch.trunk.as_ref().and_then(|trunk| Some(trunk.repository.history()?.tip(None).sha));
            let is_behind = branch.state.progress.lock().trunk != tip;
            // A branch that fails to sync tries again by itself.
            if is_behind && branch.repository.sync_status().failure.is_none() {
                branch.sync_now().await?;
            }
            Ok(None)
        }
        .boxed()
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        Some(self.0.store.signals().project_changed(self.0.project.project_name()).subscribe())
    }
}
