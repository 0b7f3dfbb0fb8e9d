//! The background loops that are running.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::{BackgroundLoop, Clock, Result, Step};

pub struct Loops {
    pub tasks: TaskTracker,
    clock: Clock,
    running: Mutex<Vec<(Arc<BackgroundLoop>, CancellationToken)>>,
}

impl Loops {
    pub fn new(clock: Clock) -> Self {
        Self { tasks: TaskTracker::new(), clock, running: Mutex::default() }
    }

    /// `purpose` completes "cannot …" in the log.
    pub fn spawn(&self, purpose: impl Into<String>, body: impl Step + 'static, stop: &CancellationToken) {
        let background = Arc::new(BackgroundLoop::new(purpose, body));
        let mut running = self.running.lock();
        running.retain(|(_, stop)| !stop.is_cancelled());
        running.push((background.clone(), stop.clone()));
        let clock = self.clock.clone();
        let stop = stop.clone();
        self.tasks.spawn(async move { background.run(&clock, &stop).await });
    }

    pub async fn step_each(&self) -> Result<()> {
        let running = self.running.lock().clone();
        for (background, stop) in running {
            stop.run_until_cancelled(background.step()).await.transpose()?;
        }
        Ok(())
    }
}
