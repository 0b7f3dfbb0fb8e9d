//! Reads and extends each project's stored list of test names.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::encoding::{TestKey, TestNames};
use crate::error::Result;
use crate::sql::{Pool, Reader, sql};

#[derive(Clone)]
pub struct NameStore {
    pool: Pool,
    /// Committed names, by project. Names are never deleted, so a stale entry only lacks the newest names.
    cache: Arc<Mutex<HashMap<String, Arc<TestNames>>>>,
}

impl NameStore {
    pub fn new(pool: Pool) -> Self {
        Self { pool, cache: Arc::default() }
    }

    pub async fn get(&self, project: &str) -> Result<Arc<TestNames>> {
        self.refresh(&mut self.pool.read().await?, project).await
    }

    /// Returns the number of each key, in order. New names are committed in a transaction of their own.
    pub async fn intern(&self, project: &str, keys: Vec<TestKey>) -> Result<Vec<i64>> {
        let mut db = self.pool.write().await?;
        db.lock(&format!("tests {project}")).await?;
        let mut names = self.refresh(&mut db, project).await?.to_extend();
        let last_known = names.last();
        let numbers = keys.into_iter().map(|key| names.intern(key)).collect();
        if names.last() > last_known {
            let text = "INSERT INTO test_names (project, first, zstd) VALUES ($1, $2, $3)";
            db.execute(sql!(text, project, last_known + 1, names.encode_after(last_known))).await?;
            db.commit().await?;
            self.cache_if_longer(project, names);
        }
        Ok(numbers)
    }

    /// Adds the names that were stored since the cache was filled, perhaps by another server.
    async fn refresh(&self, db: &mut Reader, project: &str) -> Result<Arc<TestNames>> {
        let cached = self.cache.lock().get(project).cloned().unwrap_or_default();
        let text = "SELECT first, zstd FROM test_names WHERE project = $1 AND first > $2 ORDER BY first";
        let blocks: Vec<(i64, Vec<u8>)> = db.all(sql!(text, project, cached.last())).await?;
        if blocks.is_empty() {
            return Ok(cached);
        }
        let mut names = cached.to_extend();
        for (first, block) in blocks {
            names.add_block(first, &block)?;
        }
        Ok(self.cache_if_longer(project, names))
    }

    fn cache_if_longer(&self, project: &str, names: TestNames) -> Arc<TestNames> {
        let mut cache = self.cache.lock();
        let cached = cache.entry(project.to_owned()).or_default();
        if names.last() > cached.last() {
            *cached = Arc::new(names);
        }
        cached.clone()
    }
}
