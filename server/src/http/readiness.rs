//! Whether this server should be sent requests.

use std::time::{Duration, Instant};

use portbot_store::Store;
use tokio::sync::Mutex;

use crate::base::{Error, Result};
use crate::history::Repository;

/// Shorter than the timeout of a usual probe.
pub const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a server that starts with a stored ledger tries to catch up with upstream, before it is ready without.
const CATCH_UP: Duration = Duration::from_secs(2);

pub struct Readiness {
    started: Instant,
    last: Mutex<LastCheck>,
}

impl Default for Readiness {
    fn default() -> Self {
        Self { started: Instant::now(), last: Mutex::default() }
    }
}

#[derive(Default)]
struct LastCheck {
    /// When it began, and what it found.
    result: Option<(Instant, Result<()>)>,
    has_been_ready: bool,
}

impl Readiness {
    pub fn waits_for(&self, store: &Store, repository: &Repository) -> bool {
        let sync = repository.sync_status();
        let has_synced = sync.at.is_some() || sync.failure.is_some();
        // In a rolling upgrade, the old servers must stay until this one can follow upstream.
        let is_fit = repository.history().is_some() && !(store.is_shared() && repository.is_outdated());
        !has_synced && (!is_fit || self.started.elapsed() < CATCH_UP)
    }

    pub async fn check(&self, store: &Store, is_reading_history: bool) -> Result<()> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        // Anyone may ask, so requests that arrive together share one write.
        match &last.result {
            Some((began, result)) if *began > asked => result.clone()?,
            _ => last.result.insert((Instant::now(), check_database(store).await)).1.clone()?,
        }
        // Only at the start: a reload reaches every server, and must not take them all out of service at once.
        if is_reading_history && !last.has_been_ready {
            return Err(Error::unavailable("a project's history is still being read"));
        }
        last.has_been_ready = true;
        Ok(())
    }
}

/// It writes, because a database on a full disk or a read-only replica still answers reads.
async fn check_database(store: &Store) -> Result<()> {
    match tokio::time::timeout(DATABASE_TIMEOUT, store.check_writable()).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(error)) if store.read().await.is_ok() => {
            Err(Error::unavailable(error.outage().unwrap_or("the database cannot be written")))
        }
        Ok(Err(_)) | Err(_) => Err(Error::unavailable("the database does not answer")),
    }
}
