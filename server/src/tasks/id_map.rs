//! A map by task number that is cheap to copy, change and compare, because copies share their pages.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

const IDS_PER_PAGE: i64 = 256;

#[derive(Clone)]
pub struct IdMap<V>(BTreeMap<i64, Arc<BTreeMap<i64, V>>>);

impl<V> Default for IdMap<V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<V: Clone + PartialEq> IdMap<V> {
    pub fn get(&self, id: i64) -> Option<&V> {
        self.0.get(&(id / IDS_PER_PAGE))?.get(&id)
    }

    pub fn insert(&mut self, id: i64, value: V) -> Option<V> {
        self.page_mut(id).insert(id, value)
    }

    pub fn or_default(&mut self, id: i64) -> &mut V
    where
        V: Default,
    {
        self.page_mut(id).entry(id).or_default()
    }

    fn page_mut(&mut self, id: i64) -> &mut BTreeMap<i64, V> {
        Arc::make_mut(self.0.entry(id / IDS_PER_PAGE).or_default())
    }

    /// By number.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.values().flat_map(|page| page.values())
    }

    /// The numbers that only one of the two has, or that have another value.
    pub fn differences(&self, other: &Self) -> BTreeSet<i64> {
        let mut ids = BTreeSet::new();
        for (one, other) in [(self, other), (other, self)] {
            for (index, page) in &one.0 {
                let theirs = other.0.get(index);
                if !theirs.is_some_and(|theirs| Arc::ptr_eq(page, theirs)) {
                    let differing = page.iter().filter(|(id, value)| theirs.and_then(|it| it.get(id)) != Some(value));
                    ids.extend(differing.map(|(id, _)| *id));
                }
            }
        }
        ids
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_shares_the_pages_that_it_has_not_changed() {
        let mut old = IdMap::default();
        (0..3000).for_each(|id| _ = old.insert(id, 0));
        let mut new = old.clone();
        for (id, value) in [(5, 1), (6, 0), (9000, 0)] {
            *new.or_default(id) = value;
        }
        assert_eq!((old.differences(&new), old.get(5), new.get(5)), ([5, 9000].into(), Some(&0), Some(&1)));
        assert_eq!(new.0.values().filter(|page| Arc::strong_count(page) == 1).count(), 2);
    }
}
