//! Keeps the last few of something that is costly to make, since a page is often asked for again at once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

pub struct Recent<K, V, const KEPT: usize>(Mutex<VecDeque<(K, Arc<V>)>>);

impl<K, V, const KEPT: usize> Default for Recent<K, V, KEPT> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: PartialEq, V, const KEPT: usize> Recent<K, V, KEPT> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().expect("not poisoned").iter().find(|(known, _)| known == key).map(|(_, value)| value.clone())
    }

    pub fn keep(&self, key: K, value: V) -> Arc<V> {
        let (mut kept, value) = (self.0.lock().expect("not poisoned"), Arc::new(value));
        kept.retain(|(known, _)| *known != key);
        kept.truncate(KEPT - 1);
        kept.push_front((key, value.clone()));
        value
    }
}
