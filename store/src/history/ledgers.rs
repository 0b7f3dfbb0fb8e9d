//! Each project's saved ledger, which spares a server reading the history again.

use crate::error::Result;
use crate::sql::{Reader, Transaction, sql};

/// What a saved ledger was made from.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct LedgerRow {
    /// A digest of the repositories and branches that it follows.
    pub sources: String,
    /// A digest of its rules and settings.
    pub digest: String,
    pub tips: String,
}

impl Reader {
    pub async fn ledger_row(&mut self, project: &str) -> Result<Option<LedgerRow>> {
        self.optional(sql!("SELECT sources, digest, tips FROM ledgers WHERE project = $1", project)).await
    }

    /// `None` if the ledger that `row` describes has been replaced since.
    pub async fn saved_ledger(&mut self, project: &str, row: &LedgerRow) -> Result<Option<Vec<u8>>> {
        let text = "SELECT saved FROM ledgers WHERE project = $1 AND digest = $2 AND tips = $3";
        Ok(self.optional(sql!(text, project, &row.digest, &row.tips)).await?.map(|(saved,)| saved))
    }
}

impl Transaction {
    pub async fn save_ledger(&mut self, project: &str, row: LedgerRow, saved: Vec<u8>) -> Result<()> {
        let text = "INSERT INTO ledgers (project, sources, digest, tips, saved) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (project) DO UPDATE SET sources = $2, digest = $3, tips = $4, saved = excluded.saved";
        self.execute(sql!(text, project, row.sources, row.digest, row.tips, saved)).await.map(drop)
    }
}
