//! A map that keeps only its differences from a similar one, as a run's failures differ little from the last run's.

use std::collections::BTreeMap;
use std::sync::Arc;

/// A map shares another's entries if at most one in this many differs.
const ENTRIES_PER_DIFFERENCE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SharedMap<K, V> {
    shared: Arc<BTreeMap<K, V>>,
    /// `None` hides an entry of `shared`.
    own: BTreeMap<K, Option<V>>,
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self { shared: Arc::default(), own: BTreeMap::new() }
    }
}

impl<K: Ord + Copy, V: PartialEq> SharedMap<K, V> {
    /// Holds `entries`, and shares memory with `other` if that is similar.
    pub fn like(other: &Self, entries: BTreeMap<K, V>) -> Self {
        let is_new = |key: &K, value: &V| other.shared.get(key) != Some(value);
        let gone = Vec::from_iter(other.shared.keys().copied().filter(|key| !entries.contains_key(key)));
        let differences = gone.len() + entries.iter().filter(|(key, value)| is_new(key, value)).count();
        if differences * ENTRIES_PER_DIFFERENCE > entries.len() {
            return Self { shared: Arc::new(entries), own: BTreeMap::new() };
        }
        let new = entries.into_iter().filter(|(key, value)| is_new(key, value)).map(|(key, value)| (key, Some(value)));
        Self { shared: other.shared.clone(), own: new.chain(gone.into_iter().map(|key| (key, None))).collect() }
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.own.get(key).map_or_else(|| self.shared.get(key), Option::as_ref)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        let shared = self.shared.iter().filter(|(key, _)| !self.own.contains_key(key));
        shared.chain(self.own.iter().filter_map(|(key, value)| Some((key, value.as_ref()?))))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_similar_map_keeps_only_its_differences() {
        let first = SharedMap::like(&SharedMap::default(), (0..100).map(|key| (key, 'a')).collect());
        let entries: BTreeMap<_, _> = (1..101).map(|key| (key, if key == 7 { 'b' } else { 'a' })).collect();
        let second = SharedMap::like(&first, entries.clone());
        assert_eq!(BTreeMap::from_iter(second.iter().map(|(key, value)| (*key, *value))), entries);
        assert_eq!([0, 7, 8, 100].map(|key| second.get(&key).copied()), [None, Some('b'), Some('a'), Some('a')]);
        assert_eq!(second.own.len(), 3);
    }
}
