//! The ids that regressions have been given.

use portbot_model::Sha;

use crate::error::Result;
use crate::sql::{Reader, Transaction, row, sql};

/// A failure that names a regression, with the place where its job ran.
#[derive(Debug, Clone, PartialEq, Eq, sqlx::FromRow)]
pub struct RegressionId {
    /// Rises with each row.
    pub id: i64,
    pub job: i64,
    pub test: i64,
    pub target: String,
    #[sqlx(try_from = "String")]
    pub sha: Sha,
    #[sqlx(try_from = "i64")]
    pub landing: u32,
}

impl Reader {
    /// Oldest first.
    pub async fn regression_ids_since(&mut self, project: &str, id: i64) -> Result<Vec<RegressionId>> {
        let text = "SELECT given.id, job, test, target, sha, landing FROM regression_ids AS given
            JOIN jobs ON jobs.id = job WHERE given.project = $1 AND given.id > $2 ORDER BY given.id";
        self.all(sql!(text, project, id)).await
    }
}

impl Transaction {
    /// Writers call this first, so that rows become visible in order.
    pub async fn lock_regression_ids(&mut self, project: &str) -> Result<()> {
        self.lock(&format!("regression ids {project}")).await
    }

    /// Takes pairs of a job and a test.
    pub async fn add_regression_ids(&mut self, project: &str, ids: Vec<(i64, i64)>) -> Result<()> {
        let rows = ids.into_iter().map(|(job, test)| row![project, job, test]).collect();
        self.insert("INSERT INTO regression_ids (project, job, test)", rows, "ON CONFLICT DO NOTHING").await.map(drop)
    }
}
