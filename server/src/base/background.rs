//! Work that runs outside any request.

use std::time::Duration;

use futures_util::future::BoxFuture;
use portbot_model::Millis;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Clock, Error, Result};

/// Every loop steps at least this often, in case it has missed a signal.
const RECHECK_MS: Millis = 60_000;
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(5);

/// Runs blocking work on a thread where it holds up no request.
pub async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

/// The body of a [`BackgroundLoop`].
pub trait Step: Send + Sync {
    /// Does all the work that is due. Returns when more will be due even without a signal, if it knows.
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>>;

    /// Changes when there may be new work.
    fn signal(&self) -> Option<watch::Receiver<()>> {
        None
    }

    /// The least time before the next step. Signals come in bursts, and one step serves them all.
    fn pause(&self, _step_took: Duration) -> Duration {
        Duration::from_millis(100)
    }
}

pub struct BackgroundLoop {
    /// Says what failed in the log: "cannot {purpose}".
    purpose: String,
    /// Locked during a step, so a test can step a loop that is also running.
    body: Mutex<Box<dyn Step>>,
}

impl BackgroundLoop {
    pub fn new(purpose: impl Into<String>, body: impl Step + 'static) -> Self {
        Self { purpose: purpose.into(), body: Mutex::new(Box::new(body)) }
    }

    pub async fn step(&self) -> Result<Option<Millis>> {
        self.body.lock().await.step().await
    }

    pub async fn run(&self, clock: &Clock, stop: &CancellationToken) {
        stop.run_until_cancelled(self.run_for_ever(clock)).await;
    }

    async fn run_for_ever(&self, clock: &Clock) {
        let mut signal = self.body.lock().await.signal();
        loop {
            signal.iter_mut().for_each(watch::Receiver::mark_unchanged);
            let began = Instant::now();
            let due = match self.step().await {
                Ok(due) => due,
                Err(error) => {
                    tracing::warn!("cannot {}, and will try again: {}", self.purpose, error.detail());
                    sleep(PAUSE_AFTER_ERROR).await;
                    continue;
                }
            };
            let pause = self.body.lock().await.pause(began.elapsed());
            sleep(pause).await;
            let wait_ms = due.map_or(RECHECK_MS, |due| (due - clock.now()).clamp(0, RECHECK_MS));
            let wait = Duration::from_millis(wait_ms as u64);
            match &mut signal {
                Some(signal) => _ = timeout(wait, signal.changed()).await,
                None => sleep(wait).await,
            }
        }
    }
}

impl<S: Step> Step for std::sync::Arc<S> {
    fn step(&self) -> BoxFuture<'_, Result<Option<Millis>>> {
        S::step(self)
    }

    fn signal(&self) -> Option<watch::Receiver<()>> {
        S::signal(self)
    }

    fn pause(&self, step_took: Duration) -> Duration {
        S::pause(self, step_took)
    }
}
