//! Gets the ledger for new tips at the least cost: from memory, from the database, or by folding what is new.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use portbot_ledger::{Ledger, Tips};
use portbot_store::{LedgerRow, Transaction};

use super::Syncer;
use super::tips::{parse_tips, spell};
use crate::history::{History, Revision};

/// How often a server looks whether another has finished the ledger.
const WAIT: Duration = Duration::from_millis(100);
/// A read that ends sooner shows no progress.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);

impl Syncer {
    /// Serves the stored ledger until the first sync ends, even if other rules or settings made it.
    pub(super) async fn resume(&self) -> Result<()> {
        if self.repository.history().is_some() {
            return Ok(());
        }
        let Some(row) = self.resumable_row().await? else { return Ok(()) };
        let (ledger, tasks) = tokio::join!(self.load(&row), self.tasks.load());
        tasks?;
        let Some(ledger) = ledger? else { return Ok(()) };
        let ledger = self.compare_with_trunk(ledger).await?;
        let project = &self.project.config.project;
        // Nothing is fetched here, since upstream may be slow or away.
        let start = match project.start.as_deref().map(|start| (start, ledger.lookup(start))) {
            Some((_, Ok(commit))) => Some(commit.sha),
            Some((tag, Err(_))) => self.repository.mirror.last_fetched(Revision::tag_first(&project.repo, tag)).await,
            None => ledger.branch_point().map(|commit| commit.sha),
        };
        let baseline = self.store.read().await?.baseline(self.project.name()).await?;
        let history = History { start, baseline, warnings: ledger.warnings(), ledger, dropped: HashMap::new() };
        let (snapshot, db) = self.tasks.lock_for(history).await?;
        self.repository.set_history(snapshot.history.clone());
        db.commit().await?;
        self.store.signals().project_changed(self.project.name()).send_replace(());
        Ok(())
    }

    /// The stored ledger's row, if the tasks were made from it and the mirror has its commits.
    async fn resumable_row(&self) -> Result<Option<LedgerRow>> {
        let synced = self.store.read().await?.last_sync(self.project.name()).await?.map(|sync| sync.tips);
        let row = self.stored_row().await?;
        let row = row.filter(|row| row.sources == self.project.sources_digest() && synced.as_ref() == Some(&row.tips));
        let Some(Tips { upstream, forks }) = row.as_ref().and_then(|row| parse_tips(&row.tips)) else {
            return Ok(None);
        };
        let mut tips = forks.into_values().chain([upstream]);
        let has_tips = self.repository.mirror.read(move |repo| Ok(tips.all(|tip| repo.has_object(tip)))).await;
        Ok(row.filter(|_| has_tips.unwrap_or(false)))
    }

    async fn stored_row(&self) -> Result<Option<LedgerRow>> {
        Ok(self.store.read().await?.ledger_row(self.project.name()).await?)
    }

    async fn load(&self, row: &LedgerRow) -> Result<Option<Ledger>> {
        let saved = self.store.read().await?.saved_ledger(self.project.name(), row).await?;
        Ok(tokio::task::spawn_blocking(move || Ledger::load(&saved?)).await?)
    }

    /// The ledger at `tips`, with its bytes if they must be stored. [`Self::finish_reading`] must follow.
    pub(super) async fn read_ledger(&self, tips: &Tips) -> Result<(Ledger, Option<Vec<u8>>)> {
        let empty = Ledger::new(&self.project.config);
        let wanted = self.row_of(&empty, tips);
        let own = self.repository.history().filter(|history| history.ledger.digest() == wanted.digest);
        let has_own = own.as_ref().is_some_and(|own| own.ledger.tips() == Some(tips));
        let is_ready = |row: &LedgerRow| row.digest == wanted.digest && row.tips == wanted.tips;
        let duty = self.duty();
        let began = Instant::now();
        // One server folds, and the others wait for it to store the result.
        while !has_own
            && !self.stored_row().await?.as_ref().is_some_and(is_ready)
            && !self.leader.try_hold(&duty).await?
        {
            if began.elapsed() > PROGRESS_INTERVAL {
                self.repository.set_progress(Some("another server is doing that".to_owned()));
            }
            tokio::time::sleep(WAIT).await;
        }
        let stored = self.stored_row().await?.filter(|row| row.digest == wanted.digest);
        let loaded = match &stored {
            Some(row) if own.is_none() || (!has_own && is_ready(row)) => self.load(row).await?,
            _ => None,
        };
        let is_stored = stored == Some(wanted);
        let (tips, progress) = (tips.clone(), self.progress_reporter());
        let fold = self.repository.mirror.read(move |repo| {
            let mut ledger = loaded.or_else(|| Some(own?.ledger.clone())).unwrap_or(empty);
            if ledger.is_up_to_date(repo, &tips)? && is_stored {
                return Ok((ledger, None));
            }
            ledger.update_with_progress(repo, &tips, &progress)?;
            let saved = ledger.save();
            Ok((ledger, Some(saved)))
        });
        self.leader.holding(&duty, fold).await.context("cannot read the history")
    }

    /// Stores the ledger in the transaction that updates its tasks, and lets the servers that wait for it go on.
    pub(super) async fn finish_reading(
        &self,
        db: &mut Transaction,
        ledger: &Ledger,
        saved: Option<Vec<u8>>,
    ) -> Result<()> {
        if let Some((tips, saved)) = ledger.tips().zip(saved) {
            db.save_ledger(self.project.name(), self.row_of(ledger, tips), saved).await?;
        }
        Ok(self.leader.release(db, &self.duty()).await?)
    }

    /// After a failure, lets another server try.
    pub(super) async fn give_up_reading(&self) -> Result<()> {
        let mut db = self.store.write().await?;
        self.leader.release(&mut db, &self.duty()).await?;
        Ok(db.commit().await?)
    }

    fn row_of(&self, ledger: &Ledger, tips: &Tips) -> LedgerRow {
        LedgerRow { sources: self.project.sources_digest(), digest: ledger.digest(), tips: spell(tips) }
    }

    /// Servers with different rules or settings, as during an upgrade, cannot use each other's ledgers.
    fn duty(&self) -> String {
        format!("ledger {} of {}", self.repository.ledger_digest, self.project.name())
    }

    fn progress_reporter(&self) -> impl Fn(usize, usize) + Send + use<> {
        let (project, repository, metrics) = (self.project.clone(), self.repository.clone(), self.metrics.clone());
        let last_shown = Cell::new(Instant::now());
        move |done, total| {
            metrics.landings_read.inc();
            if last_shown.get().elapsed() > PROGRESS_INTERVAL {
                last_shown.set(Instant::now());
                let progress = format!("{done} of {total} landings are done");
                tracing::info!("reading the history of {}: {progress}", project.name());
                repository.set_progress(Some(progress));
            }
        }
    }
}
