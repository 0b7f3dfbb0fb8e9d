//! Whether this server should be sent requests.

use std::time::{Duration, Instant};

use axum::extract::State;
use tokio::sync::Mutex;

use crate::{App, Error, Result};

/// Shorter than a prober's own patience.
pub const DATABASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Readiness(Mutex<LastCheck>);

#[derive(Default)]
struct LastCheck {
    /// When it began, and what it found.
    result: Option<(Instant, Result<()>)>,
    has_been_ready: bool,
}

pub async fn answer(State(app): State<App>) -> Result<&'static str> {
    let asked = Instant::now();
    let mut last = app.readiness.0.lock().await;
    // Anyone may ask, so those who wait together share one write.
    match &last.result {
        Some((began, result)) if *began > asked => result.clone()?,
        _ => last.result.insert((Instant::now(), check_database(&app).await)).1.clone()?,
    }
    // An upstream that is down, or a reload, strikes every server alike, and must not take them all out of service.
    let is_reading =
        app.projects().any(|project| project.history().is_none() && project.sync_status().failure.is_none());
    if is_reading && !last.has_been_ready {
        return Err(Error::unavailable("a project's history is still being read"));
    }
    last.has_been_ready = true;
    Ok("ready\n")
}

/// A database on a full disk, or a read-only replica, still answers reads.
async fn check_database(app: &App) -> Result<()> {
    match tokio::time::timeout(DATABASE_TIMEOUT, app.store.try_a_write()).await {
        Ok(Ok(())) => Ok(()),
        Ok(Err(error)) => Err(Error::unavailable(error.outage().unwrap_or("the database cannot be written"))),
        Err(_) => Err(Error::unavailable("the database does not answer")),
    }
}
