//! Moves finished logs to the log store, and deletes those that are past their time.

use std::time::{Duration, Instant};

use crate::store::Result;
use crate::{App, now};

const ARCHIVE_PERIOD: Duration = Duration::from_secs(2);
const LONGEST_EXPIRY_PERIOD: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(30);

/// Runs until the server stops.
pub async fn keep_logs(app: App) {
    let (mut next_expiry, mut pause) = (Instant::now(), ARCHIVE_PERIOD);
    while app.pause(pause).await {
        pause = ARCHIVE_PERIOD;
        if let Some(Err(error)) = app.stopping.run_until_cancelled(round(&app, &mut next_expiry)).await {
            tracing::warn!("logs stay where they are for now: {error}");
            app.metrics.log_failures.inc();
            pause = RETRY;
        }
    }
}

async fn round(app: &App, next_expiry: &mut Instant) -> Result<()> {
    if let Some(keep) = app.settings.keep_logs.filter(|_| app.duties.keeps_logs() && *next_expiry <= Instant::now()) {
        *next_expiry = Instant::now() + (keep.0 / 4).min(LONGEST_EXPIRY_PERIOD);
        while app.store.expire_logs(now() - keep.millis()).await? > 0 {}
    }
    while app.duties.keeps_logs() && app.store.archive_logs(now()).await? > 0 {}
    Ok(())
}
