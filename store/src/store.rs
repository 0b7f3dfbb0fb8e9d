//! The handle that a server opens once and clones.

use std::path::Path;

use crate::artifacts::{Files, Logs};
use crate::blobs::LogStore;
use crate::error::Result;
use crate::runs::Runs;
use crate::sql::{Pool, Reader, Signals, Transaction};

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    runs: Runs,
    logs: Logs,
}

impl Store {
    /// Opens or creates the database, and migrates it.
    pub async fn sqlite(path: &Path) -> Result<Self> {
        Pool::sqlite(path).await.map(Self::new)
    }

    /// Connects to the database, and migrates it.
    pub async fn postgres(url: &str) -> Result<Self> {
        Pool::postgres(url).await.map(Self::new)
    }

    fn new(pool: Pool) -> Self {
        Self { runs: Runs::new(pool.clone()), logs: Logs::new(pool.clone(), None), pool }
    }

    pub fn with_log_store(self, log_store: Option<LogStore>) -> Self {
        Self { logs: Logs::new(self.pool.clone(), log_store), ..self }
    }

    /// Whether other servers may be writing to the same database.
    pub fn is_shared(&self) -> bool {
        self.pool.is_postgres()
    }

    pub fn signals(&self) -> &Signals {
        self.pool.signals()
    }

    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    pub fn logs(&self) -> &Logs {
        &self.logs
    }

    /// The files that are kept of jobs. Without a log store, they are in `folder`.
    pub fn files(&self, folder: &Path) -> Files {
        self.logs.files(folder.to_owned())
    }

    /// Takes a connection from the pool. Drop it before taking another, or a busy pool can deadlock.
    pub async fn read(&self) -> Result<Reader> {
        self.pool.read().await
    }

    /// Begins a transaction. Never begin a second while holding one: SQLite has a single writer.
    pub async fn write(&self) -> Result<Transaction> {
        self.pool.write().await
    }

    /// Commits a write that leaves nothing behind, to find out whether the database accepts writes.
    pub async fn check_writable(&self) -> Result<()> {
        let mut db = self.write().await?;
        db.insert_and_delete_a_row().await?;
        db.commit().await
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
