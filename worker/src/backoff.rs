//! The pauses between tries of something that may work later.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(5);

pub struct Backoff {
    ceiling: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { ceiling: FIRST }
    }
}

impl Backoff {
    /// Jittered, so that a fleet does not return to a restarted server all at once.
    pub fn pause(&mut self) -> Duration {
        let share = f64::from(getrandom::u32().unwrap_or(u32::MAX)) / f64::from(u32::MAX);
        let pause = self.ceiling.mul_f64(0.5 + share / 2.0);
        self.ceiling = LONGEST.min(self.ceiling * 2);
        pause
    }

    /// Sleeps on this thread through the next pause.
    pub fn block(&mut self, abort: &CancellationToken) {
        let until = Instant::now() + self.pause();
        while Instant::now() < until && !abort.is_cancelled() {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Repeats a call for as long as the server is down or busy. Drop the future to give up.
pub async fn retry<T, Call>(what: &str, call: impl Fn() -> Call) -> portbot_client::Result<T>
where
    Call: Future<Output = portbot_client::Result<T>>,
{
    retry_while(what, call, |_| async { true }).await
}

/// The same, and gives up when `goes_on` says so.
pub async fn retry_while<T, Call, Answer>(
    what: &str,
    call: impl Fn() -> Call,
    goes_on: impl Fn(&portbot_client::Error) -> Answer,
) -> portbot_client::Result<T>
where
    Call: Future<Output = portbot_client::Result<T>>,
    Answer: Future<Output = bool>,
{
    let (mut backoff, mut warned) = (Backoff::default(), false);
    loop {
        match call().await {
            Err(error) if error.is_transient() && goes_on(&error).await => {
                if !std::mem::replace(&mut warned, true) {
                    tracing::warn!("cannot {what}, and will keep trying: {error}");
                }
                tokio::time::sleep(backoff.pause()).await;
            }
            answer => return answer,
        }
    }
}
