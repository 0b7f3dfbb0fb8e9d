//! Gives each test of a project a number, so that runs need not repeat its name.
//!
//! Names are stored in compressed blocks. A block holds the suite, name and variant of each test, length-prefixed.

use std::hash::BuildHasher;
use std::sync::OnceLock;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use portbot_model::api::test_id;

use super::varint::{put_bytes, take_str};
use crate::codec::{compress, decompress};
use crate::error::Result;

/// One test under one variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TestKey<'a> {
    pub suite: &'a str,
    pub name: &'a str,
    pub variant: &'a str,
}

impl TestKey<'_> {
    pub fn id(&self) -> String {
        test_id(self.suite, self.name)
    }
}

/// One test, under all its variants.
#[derive(Clone, Copy)]
pub struct NamedTest<'a> {
    pub id: &'a str,
    names: &'a TestNames,
    places: &'a [u32],
}

impl<'a> NamedTest<'a> {
    /// By number.
    pub fn variants(self) -> impl Iterator<Item = (i64, TestKey<'a>)> {
        self.places.iter().map(|place| self.names.at(*place as usize))
    }
}

/// Some or all of a project's tests, with their numbers. A million fit in one buffer and two tables.
#[derive(Clone, Default)]
pub struct TestNames {
    /// Each test's id, and then its variant.
    text: String,
    /// Sorted by number.
    entries: Vec<Entry>,
    /// Places in `entries`, as is `by_id`.
    by_key: HashTable<u32>,
    hasher: RandomState,
    by_id: OnceLock<Vec<u32>>,
}

#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    number: u32,
    suite_bytes: u32,
    id_bytes: u32,
    variant_bytes: u32,
}

impl Entry {
    fn id<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start..self.start + self.id_bytes as usize]
    }

    fn key<'a>(&self, text: &'a str) -> TestKey<'a> {
        let (suite, name) = self.id(text).split_at(self.suite_bytes as usize);
        let end = self.start + self.id_bytes as usize;
        TestKey { suite, name: name.get(1..).unwrap_or(""), variant: &text[end..end + self.variant_bytes as usize] }
    }
}

impl TestNames {
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    pub fn number(&self, key: TestKey<'_>) -> Option<i64> {
        let is_it = |place: &u32| self.entries[*place as usize].key(&self.text) == key;
        self.by_key.find(self.hasher.hash_one(key), is_it).map(|place| self.entries[*place as usize].number.into())
    }

    /// A test's index in [`TestNames::iter`].
    pub fn place(&self, number: i64) -> Option<usize> {
        let number = u32::try_from(number).ok()?;
        let without_gaps = number.checked_sub(self.entries.first()?.number)? as usize;
        match self.entries.get(without_gaps) {
            Some(entry) if entry.number == number => Some(without_gaps),
            _ => self.entries.binary_search_by_key(&number, |entry| entry.number).ok(),
        }
    }

    pub fn key(&self, number: i64) -> Option<TestKey<'_>> {
        Some(self.at(self.place(number)?).1)
    }

    pub fn id(&self, number: i64) -> Option<&str> {
        Some(self.entries[self.place(number)?].id(&self.text))
    }

    /// Sorted by number.
    pub fn iter(&self) -> impl Iterator<Item = (i64, TestKey<'_>)> {
        (0..self.count()).map(|place| self.at(place))
    }

    /// Sorted by id.
    pub fn by_id(&self) -> impl Iterator<Item = NamedTest<'_>> {
        self.group(self.places_by_id())
    }

    pub fn find(&self, id: &str) -> Option<NamedTest<'_>> {
        let places = self.places_by_id();
        let first = places.partition_point(|place| self.id_at(*place) < id);
        self.group(&places[first..]).next().filter(|test| test.id == id)
    }

    fn at(&self, place: usize) -> (i64, TestKey<'_>) {
        let entry = &self.entries[place];
        (entry.number.into(), entry.key(&self.text))
    }

    fn id_at(&self, place: u32) -> &str {
        self.entries[place as usize].id(&self.text)
    }

    fn places_by_id(&self) -> &[u32] {
        self.by_id.get_or_init(|| {
            let mut places = Vec::from_iter(0..self.count() as u32);
            places.sort_by_key(|place| self.id_at(*place));
            places
        })
    }

    fn group<'a>(&'a self, places: &'a [u32]) -> impl Iterator<Item = NamedTest<'a>> {
        let variants = places.chunk_by(|a, b| self.id_at(*a) == self.id_at(*b));
        variants.map(|places| NamedTest { id: self.id_at(places[0]), names: self, places })
    }

    /// `number` must be higher than any here.
    pub(crate) fn push(&mut self, number: i64, key: TestKey<'_>) {
        let Self { text, entries, by_key, hasher, by_id } = self;
        let start = text.len();
        text.push_str(key.suite);
        if !key.name.is_empty() {
            text.push('/');
            text.push_str(key.name);
        }
        let id_bytes = (text.len() - start) as u32;
        text.push_str(key.variant);
        let [suite_bytes, variant_bytes] = [key.suite.len() as u32, key.variant.len() as u32];
        entries.push(Entry { start, number: number as u32, suite_bytes, id_bytes, variant_bytes });
        let rehash = |place: &u32| hasher.hash_one(entries[*place as usize].key(text));
        by_key.insert_unique(hasher.hash_one(key), entries.len() as u32 - 1, rehash);
        by_id.take();
    }
}

/// The tests may come in any order, and more than once.
impl<'a> FromIterator<(i64, TestKey<'a>)> for TestNames {
    fn from_iter<I: IntoIterator<Item = (i64, TestKey<'a>)>>(tests: I) -> Self {
        let mut tests = Vec::from_iter(tests);
        tests.sort_by_key(|(number, _)| *number);
        tests.dedup_by_key(|(number, _)| *number);
        let mut names = Self::default();
        tests.into_iter().for_each(|(number, key)| names.push(number, key));
        names
    }
}

/// Tests with consecutive numbers, as they are stored.
#[derive(sqlx::FromRow)]
pub struct NameBlock {
    /// The number of its first test.
    pub first: i64,
    pub zstd: Vec<u8>,
}

impl NameBlock {
    pub fn encode<'a>(first: i64, keys: impl Iterator<Item = TestKey<'a>>) -> Self {
        let mut bytes = Vec::new();
        for key in keys {
            for part in [key.suite, key.name, key.variant] {
                put_bytes(&mut bytes, part.as_bytes());
            }
        }
        Self { first, zstd: compress(&bytes) }
    }

    /// Returns the number after its last.
    pub fn decode(&self, mut each: impl FnMut(i64, TestKey<'_>)) -> Result<i64> {
        let bytes = decompress(&self.zstd)?;
        let rest = &mut bytes.as_slice();
        let mut number = self.first;
        while !rest.is_empty() {
            each(number, TestKey { suite: take_str(rest)?, name: take_str(rest)?, variant: take_str(rest)? });
            number += 1;
        }
        Ok(number)
    }
}
