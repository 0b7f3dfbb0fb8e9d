//! Gives each test of a project a number, so that runs need not repeat its name.
//!
//! Names are stored in compressed blocks. A block holds the suite, name and variant of each test, length-prefixed.

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use portbot_model::api::test_id;

use super::varint::{put_bytes, take_text};
use crate::codec::{compress, decompress};
use crate::error::{Result, damaged};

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
    keys: IndexSet<Arc<TestKey>>,
    by_id: OnceLock<Vec<NamedTest>>,
}

impl TestNames {
    pub fn number(&self, key: &TestKey) -> Option<i64> {
        self.keys.get_index_of(key).map(|index| index as i64 + 1)
    }

    pub fn key(&self, number: i64) -> Option<&TestKey> {
        self.keys.get_index(usize::try_from(number.checked_sub(1)?).ok()?).map(Arc::as_ref)
    }

    /// The highest number.
    pub fn last(&self) -> i64 {
        self.keys.len() as i64
    }

    /// Sorted by number.
    pub fn iter(&self) -> impl Iterator<Item = (i64, &TestKey)> {
        (1..).zip(self.keys.iter().map(Arc::as_ref))
    }

    /// Sorted by id, with the variants of each test together.
    pub fn by_id(&self) -> &[NamedTest] {
        self.by_id.get_or_init(|| {
            let mut ids: Vec<(String, i64)> = self.iter().map(|(number, key)| (key.id(), number)).collect();
            ids.sort();
            let named = |variants: &[(String, i64)]| NamedTest {
                id: variants[0].0.as_str().into(),
                numbers: variants.iter().map(|(_, number)| *number).collect(),
            };
            ids.chunk_by(|a, b| a.0 == b.0).map(named).collect()
        })
    }

    pub fn find(&self, id: &str) -> Option<&NamedTest> {
        let tests = self.by_id();
        tests.binary_search_by(|test| (*test.id).cmp(id)).ok().map(|index| &tests[index])
    }

    /// Returns a copy to which names can be added. The `by_id` cache is left out, since it would go stale.
    pub(crate) fn to_extend(&self) -> Self {
        Self { keys: self.keys.clone(), by_id: OnceLock::new() }
    }

    pub(crate) fn intern(&mut self, key: TestKey) -> i64 {
        self.keys.insert_full(Arc::new(key)).0 as i64 + 1
    }

    /// Encodes the tests whose numbers are above `last` as one block.
    pub(crate) fn encode_after(&self, last: i64) -> Vec<u8> {
        let mut block = Vec::new();
        for key in &self.keys[last as usize..] {
            for part in [&key.suite, &key.name, &key.variant] {
                put_bytes(&mut block, part.as_bytes());
            }
        }
        compress(&block)
    }

    /// `first` is the number of the block's first test.
    pub(crate) fn add_block(&mut self, first: i64, block: &[u8]) -> Result<()> {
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
