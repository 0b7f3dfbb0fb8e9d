//! Takes back the jobs of workers that have gone quiet.
//!
//! Workers cannot be blamed for silence while this server or its database was away. So after either, they have a
//! whole term to be heard in.

use std::time::Duration;

use portbot_model::api::Ending;
use tokio::time::{sleep, timeout};

use super::give_back;
use crate::{App, Result, now};

const PERIOD: Duration = Duration::from_secs(1);

/// Runs until the server stops.
pub async fn reap_leases(app: App) {
    let term = app.settings.lease_ttl.0;
    let period = (term / 4).min(PERIOD);
    let rounds = async {
        loop {
            sleep(term).await;
            while reap(&app).await.is_some() {
                sleep(period).await;
            }
            while try_a_write(&app).await.is_err() {
                sleep(period).await;
            }
        }
    };
    app.stopping.run_until_cancelled(rounds).await;
}

/// `None` if the database fails or stalls.
async fn reap(app: &App) -> Option<()> {
    let patience = (app.settings.lease_ttl.0 / 2).max(PERIOD);
    let find = async || -> Result<_> { Ok(app.store.read().await?.expired_leases(now()).await?) };
    for lease in timeout(patience, find()).await.ok()?.ok()? {
        match timeout(patience, give_back(app, &lease, Ending::Expired, "the worker went quiet")).await.ok()? {
            Ok(()) => tracing::warn!("{} went quiet on job {}", lease.worker, lease.job),
            Err(error) if error.status.is_server_error() => return None,
            // The worker spoke just in time.
            Err(_) => {}
        }
    }
    Some(())
}

/// A database on a full disk still answers reads.
async fn try_a_write(app: &App) -> Result<()> {
    let mut db = app.store.write().await?;
    db.nudge_a_lease().await?;
    Ok(db.commit().await?)
}
