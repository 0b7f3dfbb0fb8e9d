//! Decides when to sync. Of several servers one polls upstream, and the others fetch only once it has moved.

use std::sync::Arc;
use std::time::Duration;

use portbot_model::api::{EventKind, MAX_PAGE_SIZE};
use tokio::time::{Instant, sleep_until};

use super::{Cause, sync};
use crate::project::{Project, SyncStatus};
use crate::{App, Error, Result, duties, now};

/// After a failure, the next try does not wait for a long poll interval.
const RETRY: Duration = Duration::from_secs(30);
/// How soon this server notices what another has written to a shared database.
const PEER_POLL: Duration = Duration::from_millis(100);

/// Polls, and heeds push hooks and other servers, until the project is retired.
pub async fn follow(app: App, project: Arc<Project>) {
    let rounds = async {
        let mut cause = Cause::Own;
        loop {
            sync(&app, &project, cause).await;
            if !app.duties.leads(project.name()) {
                duties::offer_to_lead(&app, &project).await;
            }
            cause = wait_until_due(&app, &project).await;
        }
    };
    app.stopping.run_until_cancelled(rounds).await;
}

async fn wait_until_due(app: &App, project: &Project) -> Cause {
    let (poll, has_failed) = (project.config.project.poll.0, project.sync_status().failure.is_some());
    let mut next_poll = Instant::now() + if has_failed { poll.min(RETRY) } else { poll };
    loop {
        tokio::select! {
            () = project.pushed.notified() => return Cause::Own,
            () = project.moved.notified() => {}
            () = sleep_until(next_poll) => {
                if has_failed || app.duties.leads(project.name()) {
                    return Cause::Own;
                }
                next_poll += poll;
            }
        }
        if !is_abreast(app, project).await.unwrap_or(false) {
            return Cause::Peer;
        }
    }
}

/// Whether this server has the tips that the last to look found, and that was not long ago.
async fn is_abreast(app: &App, project: &Project) -> Result<bool> {
    let progress = project.syncing.lock().await;
    let Some(last) = app.store.read().await?.last_sync(project.name()).await? else { return Ok(false) };
    let is_recent = now() - last.seen_at < 2 * project.config.project.poll.millis();
    let is_abreast = is_recent && progress.settled.as_ref() == Some(&last.tips);
    if is_abreast {
        let status = project.sync_status();
        project.set_sync_status(SyncStatus { at: status.at.max(Some(last.seen_at)), ..status });
    }
    Ok(is_abreast)
}

/// Raises this server's signals for the events that other servers write, until it stops.
pub async fn heed_peers(app: App) {
    let (mut seen, mut pause) = (None, Duration::ZERO);
    while app.pause(pause).await {
        let look = async {
            let mut db = app.store.read().await?;
            let Some(after) = seen else {
                let last = db.last_event().await?;
                // Whatever came before is unknown.
                app.store.signals().jobs_queued.send_replace(());
                for project in app.projects() {
                    app.store.signals().raise(project.name(), EventKind::BranchMoved);
                    project.moved.notify_one();
                }
                return Ok(last);
            };
            let events = db.events_after(after, None, MAX_PAGE_SIZE as usize).await?;
            events.iter().for_each(|event| app.store.signals().raise(&event.project, event.kind));
            let moved = events.iter().filter(|event| event.kind == EventKind::BranchMoved);
            moved.filter_map(|event| app.project(&event.project).ok()).for_each(|project| project.moved.notify_one());
            Ok::<_, Error>(events.last().map_or(after, |event| event.id))
        };
        (seen, pause) = look.await.map_or((seen, PEER_POLL * 10), |last| (Some(last), PEER_POLL));
    }
}
