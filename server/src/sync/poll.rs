//! Decides when to sync. Of several servers one polls upstream, and the others fetch only once it has moved.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use portbot_model::Millis;
use tokio::time::{Instant, sleep_until};

use super::Syncer;
use super::update::Cause;
use crate::base::{Result, Step};
use crate::history::SyncStatus;

/// After a failure, the next try does not wait for a long poll interval.
const RETRY: Duration = Duration::from_secs(30);

impl Syncer {
    /// Polls, and answers push hooks and other servers. It never returns.
    pub async fn follow(&self) {
        let mut cause = Cause::Own;
        loop {
            self.sync(cause).await;
            if !self.leader.leads(self.project.name()) {
                // `Campaign` tries again, and logs a failure.
                let _ = self.campaign().await;
            }
            cause = self.wait_until_due().await;
        }
    }

    /// Has the loop sync now, without waiting for that.
    pub fn request(&self) {
        self.state.pushed.notify_one();
    }

    /// A server stands for leader only once it has read the history, by its own rules and settings.
    async fn campaign(&self) -> Result<()> {
        match self.repository.history().filter(|_| !self.repository.is_outdated()) {
            Some(_) => self.leader.campaign_for(self.project.name()).await,
            None => Ok(()),
        }
    }

    async fn wait_until_due(&self) -> Cause {
        let poll = self.project.config.project.poll.0;
        let has_failed = self.repository.sync_status().failure.is_some();
        let mut next_poll = Instant::now() + if has_failed { poll.min(RETRY) } else { poll };
        loop {
            tokio::select! {
                () = self.state.pushed.notified() => return Cause::Own,
                () = self.state.moved.notified() => {}
                () = sleep_until(next_poll) => {
                    if has_failed || self.leader.leads(self.project.name()) {
                        return Cause::Own;
                    }
                    next_poll += poll;
                }
            }
            if !self.is_up_to_date().await.unwrap_or(false) {
                return Cause::Peer;
            }
        }
    }

    /// Whether this server has the same tips as the last sync by any server, and that sync is recent.
    async fn is_up_to_date(&self) -> Result<bool> {
        let _syncing = self.repository.sync_lock.lock().await;
        let Some(last) = self.store.read().await?.last_sync(self.project.name()).await? else { return Ok(false) };
        let is_recent = self.clock.now() - last.seen_at < 2 * self.project.config.project.poll.millis();
        let is_up_to_date = is_recent && self.state.progress.lock().reconciled.as_ref() == Some(&last.tips);
        if is_up_to_date {
            let status = self.repository.sync_status();
            self.repository.set_sync_status(SyncStatus { at: status.at.max(Some(last.seen_at)), ..status });
        }
        Ok(is_up_to_date)
    }
}

/// Keeps the lead of a project, or takes it over from a server that has gone.
pub struct Campaign(pub Arc<Syncer>);

impl Step for Campaign {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        async { self.0.campaign().await.map(|()| Some(self.0.leader.next_renewal())) }.boxed()
    }
}
