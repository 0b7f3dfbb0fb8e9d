//! A bounded cache of git objects. One commit's new tree or file is usually the next one's old.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use git2::Oid;

static GENERATION_BYTES: AtomicUsize = AtomicUsize::new(24 << 20);

/// Has every repository of this process read more slowly, in less memory. Call it before any other thread starts.
pub fn use_little_memory() {
    GENERATION_BYTES.store(3 << 20, Ordering::Relaxed);
    // Otherwise libgit2 keeps every page of a pack that it has touched.
    #[expect(unsafe_code, reason = "git2 has no safe way to set these")]
    // SAFETY: each stores one word that libgit2 only ever reads, and no other thread is using it yet.
    unsafe {
        let _ = git2::opts::set_mwindow_size(1 << 20);
        let _ = git2::opts::set_mwindow_mapped_limit(16 << 20);
    }
}

/// Keeps two generations, and drops the older when the newer is full.
#[derive(Default)]
pub(super) struct Cache {
    newer: HashMap<Oid, Arc<[u8]>>,
    older: HashMap<Oid, Arc<[u8]>>,
    newer_bytes: usize,
}

impl Cache {
    pub fn get(&mut self, id: Oid) -> Option<Arc<[u8]>> {
        if let Some(bytes) = self.newer.get(&id) {
            return Some(bytes.clone());
        }
        let bytes = self.older.remove(&id)?;
        self.insert(id, bytes.clone());
        Some(bytes)
    }

    pub fn insert(&mut self, id: Oid, bytes: Arc<[u8]>) {
        if self.newer_bytes > GENERATION_BYTES.load(Ordering::Relaxed) {
            self.older = std::mem::take(&mut self.newer);
            self.newer_bytes = 0;
        }
        self.newer_bytes += bytes.len();
        self.newer.insert(id, bytes);
    }
}
