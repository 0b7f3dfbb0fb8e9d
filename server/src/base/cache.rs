//! A cache for work that can take longer than a page should wait: a draft, a blame, a diff.
//!
//! The work goes on after its reader has left. So a page can be sent without the result, and fetch it later.

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use moka::future::Cache;
use moka::policy::EvictionPolicy;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

use super::{Error, Result};

const PAGE_WAIT: Duration = Duration::from_millis(500);
const CAPACITY_BYTES: u64 = 32 << 20;
/// What an entry takes besides its value.
const ENTRY_BYTES: usize = 512;

/// How long a reader waits for slow work.
#[derive(Debug, Clone, Copy)]
pub enum Deadline {
    None,
    At(Instant),
}

impl Deadline {
    pub fn for_page() -> Self {
        Self::At(Instant::now() + PAGE_WAIT)
    }
}

/// An answer, and the names of its parts that missed the deadline.
pub struct Partial<T> {
    pub ready: T,
    pub awaited: Vec<&'static str>,
}

impl<T> Partial<T> {
    /// Takes each part's name, and whether it is ready.
    pub fn new<const PARTS: usize>(ready: T, parts: [(&'static str, bool); PARTS]) -> Self {
        Self { ready, awaited: parts.into_iter().filter(|(_, is_ready)| !is_ready).map(|(name, _)| name).collect() }
    }
}

pub struct BackgroundCache<K, V> {
    results: Cache<K, Result<Arc<V>>>,
    permits: Arc<Semaphore>,
}

impl<K: Clone + Eq + Hash + Send + Sync + 'static, V: Send + Sync + 'static> BackgroundCache<K, V> {
    /// `at_once` bounds the work that runs at one time. `size_of` estimates a value's bytes.
    pub fn new(at_once: usize, size_of: fn(&V) -> usize) -> Self {
        let weigh = move |_: &K, result: &Result<Arc<V>>| (ENTRY_BYTES + result.as_deref().map_or(0, size_of)) as u32;
        // The default policy may turn a new entry away, and a page would then ask for it without end.
        let cache = Cache::builder().max_capacity(CAPACITY_BYTES).eviction_policy(EvictionPolicy::lru());
        Self { results: cache.weigher(weigh).build(), permits: Arc::new(Semaphore::new(at_once)) }
    }

    /// Runs `work` unless its result is cached or on its way. `None` means that the deadline came first.
    pub async fn get(
        &self,
        key: K,
        deadline: Deadline,
        work: impl Future<Output = Result<V>> + Send + 'static,
    ) -> Result<Option<Arc<V>>> {
        let result = match deadline {
            Deadline::None => Some(self.wait_for(key.clone(), work).await),
            Deadline::At(deadline) => timeout_at(deadline, self.wait_for(key.clone(), work)).await.ok(),
        };
        // A failure is kept until one reader has seen it, and the next tries again.
        if let Some(Err(_)) = result {
            self.results.invalidate(&key).await;
        }
        result.transpose()
    }

    async fn wait_for(&self, key: K, work: impl Future<Output = Result<V>> + Send + 'static) -> Result<Arc<V>> {
        if let Some(result) = self.results.get(&key).await {
            return result;
        }
        // Taken before the task starts, so a reader who gives up leaves nothing queued.
        let permit = self.permits.clone().acquire_owned().await.map_err(Error::internal)?;
        let results = self.results.clone();
        let task = tokio::spawn(async move {
            let _permit = permit;
            results.get_with(key, async { work.await.map(Arc::new) }).await
        });
        task.await.map_err(Error::internal)?
    }

    pub async fn invalidate_if(&self, key: &K, is_outdated: impl FnOnce(&V) -> bool) {
        if let Some(Ok(value)) = self.results.get(key).await
            && is_outdated(&value)
        {
            self.results.invalidate(key).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    type Numbers = BackgroundCache<&'static str, usize>;

    async fn get(cache: &Numbers, key: &'static str, deadline: Deadline, value: usize) -> Option<usize> {
        cache.get(key, deadline, async move { Ok(value) }).await.unwrap().as_deref().copied()
    }

    #[tokio::test(start_paused = true)]
    async fn work_outlives_its_reader_but_work_that_never_began_is_dropped() {
        let cache = Numbers::new(1, |_| 0);
        let (finish, finished) = oneshot::channel();
        let slow = async { finished.await.map_err(Error::internal) };
        assert!(cache.get("slow", Deadline::for_page(), slow).await.unwrap().is_none());
        assert_eq!(get(&cache, "queued", Deadline::for_page(), 2).await, None);
        finish.send(1).unwrap();
        assert_eq!(get(&cache, "slow", Deadline::None, 3).await, Some(1));
        assert_eq!(get(&cache, "queued", Deadline::None, 4).await, Some(4));
        cache.invalidate_if(&"slow", |value| *value == 1).await;
        assert_eq!(get(&cache, "slow", Deadline::None, 5).await, Some(5));
    }

    #[tokio::test]
    async fn a_failure_is_reported_once_and_then_tried_again() {
        let cache = Numbers::new(1, |_| 0);
        assert!(cache.get("a", Deadline::None, async { Err(Error::conflict("no")) }).await.is_err());
        assert_eq!(get(&cache, "a", Deadline::None, 2).await, Some(2));
    }
}
