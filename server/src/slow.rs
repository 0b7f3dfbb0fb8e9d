//! Work that can take longer than a page should: a draft, a blame, a diff.
//!
//! It goes on after its first reader has left, is done once for all who ask, and is kept while there is room. So a page
//! can be sent without it, and ask again.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, timeout_at};

use crate::{Error, Result};

const PAGE_PATIENCE: Duration = Duration::from_millis(20);
/// Work that has waited its turn for this long since anyone asked is dropped, so a crawler leaves no queue behind.
const ABANDONED_AFTER: Duration = Duration::from_secs(10);
/// Long enough for a page that asks again to see an outcome. After it, work that failed is tried again.
const FRESH_FOR: Duration = Duration::from_secs(10);
/// The parts of a page that is still asking must not push one another out, so they may take several times the room.
const IN_USE_FOR: Duration = Duration::from_secs(3);
const MOST_OVERDRAFT: usize = 8;
/// What an entry takes besides its value.
const SLOT_BYTES: usize = 512;

/// How long a reader waits for slow work.
#[derive(Debug, Clone, Copy)]
pub enum Patience {
    Endless,
    Until(Instant),
}

impl Patience {
    pub fn of_page() -> Self {
        Self::Until(Instant::now() + PAGE_PATIENCE)
    }
}

/// An answer, and the names of its parts that were not ready in time.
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

pub trait Weight {
    /// Roughly the memory that it takes.
    fn bytes(&self) -> usize;
}

type Outcome<V> = Option<Result<Arc<V>>>;

struct Slot<V> {
    outcome: watch::Sender<Outcome<V>>,
    asked_at: Instant,
    ended_at: Option<Instant>,
    /// Zero until the work has ended.
    bytes: usize,
}

impl<V> Slot<V> {
    fn is_fresh(&self) -> bool {
        self.ended_at.is_some_and(|at| at.elapsed() < FRESH_FOR)
    }
}

pub struct Slow<K, V> {
    slots: Arc<Mutex<HashMap<K, Slot<V>>>>,
    turns: &'static Semaphore,
    room_bytes: usize,
}

impl<K: Clone + Eq + Hash + Send + Sync + 'static, V: Weight + Send + Sync + 'static> Slow<K, V> {
    pub fn new(turns: &'static Semaphore, room_bytes: usize) -> Self {
        Self { slots: Arc::default(), turns, room_bytes }
    }

    /// `None` if it is not ready in time. `work` is run only if nobody has begun it.
    pub async fn get(
        &self,
        key: K,
        patience: Patience,
        work: impl Future<Output = Result<V>> + Send + 'static,
    ) -> Result<Option<Arc<V>>> {
        let mut outcome = self.ask(key, work);
        let ended = async { outcome.wait_for(Option::is_some).await.map_err(Error::internal)?.clone().transpose() };
        match patience {
            Patience::Endless => ended.await,
            Patience::Until(deadline) => timeout_at(deadline, ended).await.unwrap_or(Ok(None)),
        }
    }

    /// A value that has only just been made for a key like this. Where keys change faster than work ends, a page
    /// would otherwise never get one.
    pub fn just_made(&self, is_alike: impl Fn(&K) -> bool) -> Option<Arc<V>> {
        let slots = self.slots();
        let (_, slot) = slots
            .iter()
            .filter(|(key, slot)| is_alike(key) && slot.is_fresh())
            .max_by_key(|(_, slot)| slot.ended_at)?;
        slot.outcome.borrow().clone()?.ok()
    }

    /// Drops a value that no longer holds.
    pub fn forget_if(&self, key: &K, is_outdated: impl FnOnce(&V) -> bool) {
        let mut slots = self.slots();
        if slots.get(key).is_some_and(|slot| matches!(&*slot.outcome.borrow(), Some(Ok(value)) if is_outdated(value))) {
            slots.remove(key);
        }
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<K, Slot<V>>> {
        self.slots.lock().expect("not poisoned")
    }

    fn ask(&self, key: K, work: impl Future<Output = Result<V>> + Send + 'static) -> watch::Receiver<Outcome<V>> {
        let mut slots = self.slots();
        let stands = |slot: &&mut Slot<V>| slot.is_fresh() || !matches!(*slot.outcome.borrow(), Some(Err(_)));
        if let Some(slot) = slots.get_mut(&key).filter(stands) {
            slot.asked_at = Instant::now();
            return slot.outcome.subscribe();
        }
        let (outcome, receiver) = watch::channel(None);
        slots.insert(key.clone(), Slot { outcome, asked_at: Instant::now(), ended_at: None, bytes: 0 });
        let shared = Self { slots: self.slots.clone(), ..*self };
        tokio::spawn(async move {
            let _turn = shared.turns.acquire().await;
            if !shared.drop_if_abandoned(&key) {
                // As a task of its own, so that even a panic ends the wait.
                shared.end(&key, tokio::spawn(work).await.unwrap_or_else(|error| Err(Error::internal(error))));
            }
        });
        receiver
    }

    fn drop_if_abandoned(&self, key: &K) -> bool {
        let mut slots = self.slots();
        let is_abandoned = |slot: &Slot<V>| slot.outcome.is_closed() && slot.asked_at.elapsed() > ABANDONED_AFTER;
        slots.get(key).is_some_and(is_abandoned) && slots.remove(key).is_some()
    }

    fn end(&self, key: &K, outcome: Result<V>) {
        let mut slots = self.slots();
        let slot = slots.get_mut(key).expect("only its own task removes a slot whose work has not ended");
        slot.bytes = SLOT_BYTES + outcome.as_ref().map_or(0, V::bytes);
        slot.ended_at = Some(Instant::now());
        slot.outcome.send_replace(Some(outcome.map(Arc::new)));
        // The new one stays whatever its size, or a page would ask for it without end.
        let mut bytes: usize = slots.values().map(|slot| slot.bytes).sum();
        while bytes > self.room_bytes {
            let ended = slots.iter().filter(|(other, slot)| *other != key && slot.bytes > 0);
            let Some((oldest, slot)) = ended.min_by_key(|(_, slot)| slot.asked_at) else { break };
            if slot.asked_at.elapsed() < IN_USE_FOR && bytes <= MOST_OVERDRAFT * self.room_bytes {
                break;
            }
            let oldest = oldest.clone();
            bytes -= slots.remove(&oldest).map_or(0, |slot| slot.bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    impl Weight for usize {
        fn bytes(&self) -> usize {
            *self
        }
    }

    fn cache() -> Slow<&'static str, usize> {
        Slow::new(Box::leak(Box::new(Semaphore::new(1))), 10_000)
    }

    async fn ask(cache: &Slow<&'static str, usize>, key: &'static str, wait: Patience, value: usize) -> Option<usize> {
        let work = async move {
            sleep(6 * SECOND).await;
            Ok(value)
        };
        cache.get(key, wait, work).await.unwrap().as_deref().copied()
    }

    #[tokio::test(start_paused = true)]
    async fn work_goes_on_after_a_page_has_left_and_is_done_once() {
        let cache = cache();
        assert_eq!(ask(&cache, "a", Patience::of_page(), 1).await, None);
        assert_eq!(ask(&cache, "a", Patience::of_page(), 2).await, None);
        sleep(6 * SECOND).await;
        assert_eq!(ask(&cache, "a", Patience::of_page(), 3).await, Some(1));
        cache.forget_if(&"a", |value| *value == 1);
        assert_eq!(ask(&cache, "a", Patience::Endless, 4).await, Some(4));
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_nobody_waits_for_any_more_is_dropped() {
        let cache = cache();
        for key in ["first", "second", "abandoned"] {
            assert_eq!(ask(&cache, key, Patience::of_page(), 1).await, None);
        }
        assert_eq!(ask(&cache, "awaited", Patience::Endless, 2).await, Some(2));
        assert_eq!(ask(&cache, "second", Patience::of_page(), 3).await, Some(1));
        assert_eq!(ask(&cache, "abandoned", Patience::Endless, 3).await, Some(3));
    }

    #[tokio::test(start_paused = true)]
    async fn the_least_recently_asked_makes_room_and_one_too_large_still_stays() {
        let cache = cache();
        for key in ["old", "used", "old", "new"] {
            sleep(SECOND).await;
            ask(&cache, key, Patience::Endless, 4000).await;
        }
        assert_eq!(ask(&cache, "old", Patience::of_page(), 0).await, Some(4000));
        assert_eq!(ask(&cache, "used", Patience::Endless, 20_000).await, Some(20_000));
        assert_eq!(ask(&cache, "used", Patience::of_page(), 0).await, Some(20_000));
    }

    #[tokio::test(start_paused = true)]
    async fn what_was_just_made_stands_in_for_a_newer_key() {
        let cache = cache();
        ask(&cache, "onto r1", Patience::Endless, 1).await;
        assert_eq!(ask(&cache, "onto r2", Patience::of_page(), 2).await, None);
        assert_eq!(cache.just_made(|key| key.starts_with("onto")).as_deref(), Some(&1));
        sleep(FRESH_FOR).await;
        assert_eq!(cache.just_made(|key| *key == "onto r1"), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_failure_is_told_for_a_while_and_then_tried_again() {
        let cache = cache();
        assert!(cache.get("a", Patience::Endless, async { Err(Error::conflict("no")) }).await.is_err());
        assert!(cache.get("a", Patience::Endless, async { Ok(1) }).await.is_err());
        sleep(FRESH_FOR).await;
        assert_eq!(ask(&cache, "a", Patience::Endless, 2).await, Some(2));
    }
}
