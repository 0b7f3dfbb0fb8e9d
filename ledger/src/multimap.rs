//! A map from a key to several values, as two sorted arrays. Loading it takes no hashing and two allocations.

use std::ops::{Range, RangeInclusive};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Multimap<K, V> {
    keys: Vec<K>,
    values: Vec<V>,
}

impl<K, V> Default for Multimap<K, V> {
    fn default() -> Self {
        Self { keys: Vec::new(), values: Vec::new() }
    }
}

impl<K: Ord + Copy, V: PartialEq> Multimap<K, V> {
    fn places(&self, keys: RangeInclusive<K>) -> Range<usize> {
        self.keys.partition_point(|key| key < keys.start())..self.keys.partition_point(|key| key <= keys.end())
    }

    /// In the order of their insertion.
    pub fn get(&self, key: K) -> &[V] {
        self.range(key..=key)
    }

    pub fn range(&self, keys: RangeInclusive<K>) -> &[V] {
        &self.values[self.places(keys)]
    }

    /// Does nothing if `value` is the key's latest.
    pub fn insert(&mut self, key: K, value: V) {
        let places = self.places(key..=key);
        if self.values[places.clone()].last() != Some(&value) {
            self.keys.insert(places.end, key);
            self.values.insert(places.end, value);
        }
    }

    pub fn remove(&mut self, key: K) {
        let places = self.places(key..=key);
        self.keys.drain(places.clone());
        self.values.drain(places);
    }
}
