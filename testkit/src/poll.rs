//! Polls for a condition that is sure to come.

use std::time::{Duration, Instant};

/// Only keeps a broken test from hanging. Builds under QEMU on a busy machine take minutes.
const DEADLINE: Duration = Duration::from_secs(300);

/// Calls `check` until it returns something. `what` completes the sentence "gave up waiting until".
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Option<T>) -> T {
    within(DEADLINE, check).await.unwrap_or_else(|| panic!("gave up waiting until {what}"))
}

/// Calls `check` until it returns something, or until `limit` has passed.
pub async fn within<T>(limit: Duration, mut check: impl AsyncFnMut() -> Option<T>) -> Option<T> {
    let poll = async {
        loop {
            match check().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(25)).await,
            }
        }
    };
    tokio::time::timeout(limit, poll).await.ok()
}

/// [`eventually`] for tests that are not async. Their checks start a process, so it slows down as it goes.
#[track_caller]
pub fn eventually_blocking<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    let mut pause = Duration::from_millis(20);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}
