//! Gives each test of a project a number, so that runs need not repeat its name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use portbot_model::api::{TestResult, test_id};

use super::query::{row, sql, to_json};
use super::{Result, Store, digest};

/// One test under one variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestKey {
    pub suite: String,
    pub name: String,
    pub variant: String,
}

impl TestKey {
    pub fn of(result: &TestResult) -> Self {
        Self { suite: result.suite.clone(), name: result.name.clone(), variant: result.variant.clone() }
    }

    pub fn id(&self) -> String {
        test_id(&self.suite, &self.name)
    }
}

/// Every test that a project has ever run.
#[derive(Debug, Clone, Default)]
pub struct TestNames {
    numbers: HashMap<Arc<TestKey>, i64>,
    keys: HashMap<i64, Arc<TestKey>>,
    last: i64,
}

impl TestNames {
    pub fn number(&self, key: &TestKey) -> Option<i64> {
        self.numbers.get(key).copied()
    }

    pub fn key(&self, number: i64) -> Option<&TestKey> {
        self.keys.get(&number).map(Arc::as_ref)
    }

    /// In no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &TestKey)> {
        self.keys.iter().map(|(number, key)| (*number, key.as_ref()))
    }
}

/// By project.
pub(super) type Cache = Mutex<HashMap<String, Arc<TestNames>>>;

impl Store {
    fn cached_names(&self, project: &str) -> Arc<TestNames> {
        self.names.lock().expect("not poisoned").get(project).cloned().unwrap_or_default()
    }

    pub async fn test_names(&self, project: &str) -> Result<Arc<TestNames>> {
        let mut names = self.cached_names(project);
        let text = "SELECT id, suite, name, variant FROM tests WHERE id > $2 AND project || '' = $1 ORDER BY id";
        let new: Vec<(i64, String, String, String)> = self.read().await?.all(sql!(text, project, names.last)).await?;
        if !new.is_empty() {
            let grown = Arc::make_mut(&mut names);
            for (number, suite, name, variant) in new {
                let key = Arc::new(TestKey { suite, name, variant });
                grown.numbers.insert(key.clone(), number);
                grown.keys.insert(number, key);
                grown.last = number;
            }
            self.names.lock().expect("not poisoned").insert(project.to_owned(), names.clone());
        }
        Ok(names)
    }

    /// The number of each key, in order. New ones are committed at once, so the cache never holds an undone row.
    pub(super) async fn intern_tests(&self, project: &str, keys: &[TestKey]) -> Result<Vec<i64>> {
        let names = self.cached_names(project);
        if let Some(numbers) = keys.iter().map(|key| names.number(key)).collect() {
            return Ok(numbers);
        }
        let names = self.test_names(project).await?;
        let row = |TestKey { suite, name, variant }: &TestKey| {
            row![project, digest(to_json(&[suite, name, variant]).as_bytes()), suite, name, variant]
        };
        let rows = keys.iter().filter(|key| names.number(key).is_none()).map(row).collect();
        let mut db = self.write().await?;
        // Numbers must become visible in order, because caches ask only for higher ones.
        db.lock("tests").await?;
        db.insert("INSERT INTO tests (project, digest, suite, name, variant)", rows, "ON CONFLICT DO NOTHING").await?;
        db.commit().await?;
        let names = self.test_names(project).await?;
        keys.iter().map(|key| names.number(key).ok_or_else(|| super::damaged("a test's name was not kept"))).collect()
    }
}
