//! Gives each test of a project a number, so that runs need not repeat its name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use portbot_model::api::test_id;

use super::numbers::{put_bytes, take_text};
use super::query::sql;
use super::{Db, Result, Store, compress, damaged, decompress};

/// One test under one variant.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TestKey {
    pub suite: String,
    pub name: String,
    pub variant: String,
}

impl TestKey {
    pub fn id(&self) -> String {
        test_id(&self.suite, &self.name)
    }

    /// Like [`TestKey::id`], for a loop over many.
    pub fn id_in<'a>(&self, buffer: &'a mut String) -> &'a str {
        buffer.clone_from(&self.suite);
        if !self.name.is_empty() {
            buffer.extend(["/", &self.name]);
        }
        buffer
    }
}

/// One test, with its number under each variant.
#[derive(Debug)]
pub struct NamedTest {
    pub id: Arc<str>,
    pub numbers: Vec<i64>,
}

/// Every test that a project has ever run, numbered from 1.
#[derive(Debug, Default)]
pub struct TestNames {
    keys: Vec<Arc<TestKey>>,
    numbers: foldhash::HashMap<Arc<TestKey>, i64>,
    by_id: OnceLock<Vec<NamedTest>>,
}

impl TestNames {
    pub fn number(&self, key: &TestKey) -> Option<i64> {
        self.numbers.get(key).copied()
    }

    pub fn key(&self, number: i64) -> Option<&TestKey> {
        self.keys.get(usize::try_from(number.checked_sub(1)?).ok()?).map(Arc::as_ref)
    }

    /// The highest number.
    pub fn last(&self) -> i64 {
        self.keys.len() as i64
    }

    /// By number.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &TestKey)> {
        (1..).zip(self.keys.iter().map(Arc::as_ref))
    }

    pub fn by_id(&self) -> &[NamedTest] {
        self.by_id.get_or_init(|| {
            let mut ids: Vec<(String, i64)> = self.iter().map(|(number, key)| (key.id(), number)).collect();
            ids.sort();
            let named = |same: &[(String, i64)]| NamedTest {
                id: same[0].0.as_str().into(),
                numbers: same.iter().map(|(_, number)| *number).collect(),
            };
            ids.chunk_by(|a, b| a.0 == b.0).map(named).collect()
        })
    }

    pub fn find(&self, id: &str) -> Option<&NamedTest> {
        let tests = self.by_id();
        tests.binary_search_by(|test| (*test.id).cmp(id)).ok().map(|place| &tests[place])
    }

    fn copy(&self) -> Self {
        Self { keys: self.keys.clone(), numbers: self.numbers.clone(), by_id: OnceLock::new() }
    }

    fn intern(&mut self, key: TestKey) -> i64 {
        let (key, next) = (Arc::new(key), self.last() + 1);
        let number = *self.numbers.entry(key.clone()).or_insert(next);
        self.keys.extend((number == next).then_some(key));
        number
    }

    /// A block is the suite, the name and the variant of each test, as counted bytes.
    fn block_after(&self, last: i64) -> Vec<u8> {
        let mut block = Vec::new();
        for TestKey { suite, name, variant } in self.keys[last as usize..].iter().map(Arc::as_ref) {
            [suite, name, variant].into_iter().for_each(|part| put_bytes(&mut block, part.as_bytes()));
        }
        compress(&block)
    }

    fn add_block(&mut self, first: i64, block: &[u8]) -> Result<()> {
        if first != self.last() + 1 {
            return Err(damaged("a block of test names is missing"));
        }
        let block = decompress(block)?;
        let rest = &mut block.as_slice();
        while !rest.is_empty() {
            self.intern(TestKey { suite: take_text(rest)?, name: take_text(rest)?, variant: take_text(rest)? });
        }
        Ok(())
    }
}

/// By project. It never holds a name that is not committed.
pub(super) type Cache = Mutex<HashMap<String, Arc<TestNames>>>;

impl Store {
    fn cached_names(&self, project: &str) -> Arc<TestNames> {
        self.names.lock().expect("not poisoned").get(project).cloned().unwrap_or_default()
    }

    fn cache_names(&self, project: &str, names: TestNames) -> Arc<TestNames> {
        let mut cache = self.names.lock().expect("not poisoned");
        let cached = cache.entry(project.to_owned()).or_default();
        if names.last() > cached.last() {
            *cached = Arc::new(names);
        }
        cached.clone()
    }

    pub async fn test_names(&self, project: &str) -> Result<Arc<TestNames>> {
        self.read_names(&mut self.read().await?, project).await
    }

    async fn read_names(&self, db: &mut Db, project: &str) -> Result<Arc<TestNames>> {
        let cached = self.cached_names(project);
        let text = "SELECT first, zstd FROM test_names WHERE project = $1 AND first > $2 ORDER BY first";
        let blocks: Vec<(i64, Vec<u8>)> = db.all(sql!(text, project, cached.last())).await?;
        if blocks.is_empty() {
            return Ok(cached);
        }
        let mut names = cached.copy();
        blocks.iter().try_for_each(|(first, block)| names.add_block(*first, block))?;
        Ok(self.cache_names(project, names))
    }

    /// The number of each key, in order. New ones are committed at once.
    pub(super) async fn intern_tests(&self, project: &str, keys: Vec<TestKey>) -> Result<Vec<i64>> {
        let mut db = self.write().await?;
        db.lock(&format!("tests {project}")).await?;
        let mut names = self.read_names(&mut db, project).await?.copy();
        let known = names.last();
        names.numbers.reserve(keys.len());
        let numbers = keys.into_iter().map(|key| names.intern(key)).collect();
        if names.last() > known {
            let text = "INSERT INTO test_names (project, first, zstd) VALUES ($1, $2, $3)";
            db.execute(sql!(text, project, known + 1, names.block_after(known))).await?;
            db.commit().await?;
            self.cache_names(project, names);
        }
        Ok(numbers)
    }
}
