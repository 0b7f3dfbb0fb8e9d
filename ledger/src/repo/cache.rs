//! A bounded cache of git objects. One commit's new tree or file is usually the next one's old.

use std::collections::HashMap;
use std::sync::Arc;

use git2::Oid;

/// Keeps two generations, and drops the older when the newer is full.
#[derive(Default)]
pub(super) struct Cache {
    newer: HashMap<Oid, Arc<[u8]>>,
    older: HashMap<Oid, Arc<[u8]>>,
    newer_bytes: usize,
}

impl Cache {
    const GENERATION_BYTES: usize = 24 << 20;

    pub fn get(&mut self, id: Oid) -> Option<Arc<[u8]>> {
        if let Some(bytes) = self.newer.get(&id) {
            return Some(bytes.clone());
        }
        let bytes = self.older.remove(&id)?;
        self.insert(id, bytes.clone());
        Some(bytes)
    }

    pub fn insert(&mut self, id: Oid, bytes: Arc<[u8]>) {
        if self.newer_bytes > Self::GENERATION_BYTES {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += bytes.len();
        self.newer.insert(id, bytes);
    }
}
