//! The migrations, in the dialect of each engine.

use sqlx::migrate::{Migration, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr};

pub struct Migrations {
    pub sqlite: Migrator,
    pub postgres: Migrator,
}

impl Migrations {
    pub fn built_in() -> Self {
        Self::new(&sqlx::migrate!())
    }

    /// Replaces `ID_COLUMN` in each migration with the engine's auto-incrementing key.
    pub fn new(source: &Migrator) -> Self {
        let with_id_column = |id_column| {
            let rewrite = |old: &Migration| {
                let sql = AssertSqlSafe(old.sql.as_str().replace("ID_COLUMN", id_column)).into_sql_str();
                Migration::new(old.version, old.description.clone(), old.migration_type, sql, old.no_tx)
            };
            Migrator::with_migrations(source.iter().map(rewrite).collect())
        };
        Self { sqlite: with_id_column("INTEGER PRIMARY KEY"), postgres: with_id_column("BIGSERIAL PRIMARY KEY") }
    }

    pub fn latest(&self) -> i64 {
        self.sqlite.iter().map(|migration| migration.version).max().unwrap_or(0)
    }
}
