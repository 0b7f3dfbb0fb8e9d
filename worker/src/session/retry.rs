//! Repeats a call while the server is down or busy.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use portbot_client::{Error, Result};

/// Jitter keeps a fleet from returning to a restarted server all at once.
const BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(50))
    .with_max_delay(Duration::from_millis(2500))
    .with_jitter()
    .without_max_times();

/// Never gives up on a transient error. Drop the future to stop it.
pub async fn retry<T, Call>(what: &str, call: impl FnMut() -> Call) -> Result<T>
where
    Call: Future<Output = Result<T>>,
{
    let mut has_warned = false;
    let warn_once = move |error: &Error, _| {
        if !has_warned {
            has_warned = true;
            tracing::warn!("cannot {what}, and will keep trying: {error}");
        }
    };
    call.retry(BACKOFF).when(Error::is_transient).notify(warn_once).await
}
