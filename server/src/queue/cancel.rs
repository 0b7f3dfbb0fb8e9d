//! People cancel jobs, and queue them again.

use std::time::Duration;

use portbot_model::api::{EventKind, JobState, Role};
use portbot_model::{Millis, Purpose};
use portbot_store::{JobRow, NewEvent, Transaction};

use super::{Queue, find_job};
use crate::auth::Caller;
use crate::base::{Error, Result};

/// A search that needs a cancelled job asks for it again after this long, so that no regression is lost for good.
pub const SEARCH_PAUSE: Duration = Duration::from_secs(6 * 3600);
/// How the key of a draft's try begins.
pub const DRAFT_TRY_PREFIX: &str = "draft ";

/// Does nothing to a job that has ended. Its worker stops when its next heartbeat is refused.
pub async fn cancel_job(db: &mut Transaction, job: &JobRow, by: &str, now: Millis) -> Result<()> {
    if db.stop_job(job.id, &format!("by {by}"), now).await? {
        let is_search = matches!(job.purpose, Purpose::Confirm | Purpose::Bisect);
        let until = if is_search { now + SEARCH_PAUSE.as_millis() as Millis } else { Millis::MAX };
        db.sign_cancellation(job.id, by, now, until).await?;
        let text = format!("{by} cancelled {} on {}", job.sha.short(), job.target);
        db.announce(NewEvent::new(&job.project, EventKind::JobCancelled, now, text).job(job.id));
    }
    Ok(())
}

impl Queue {
    /// Fails unless the caller may cancel and retry the job. A person's try is theirs and the admins'.
    pub async fn require_control(&self, caller: &Caller, job: &JobRow) -> Result<()> {
        if let Some(shard) = &job.options.shard {
            return Err(Error::conflict(format!("job {} is a shard; name its parent, job {}", job.id, shard.job)));
        }
        let mut tries = match job.purpose {
            Purpose::Try => self.store.read().await?.tries_of_job(job.id).await?,
            _ => Vec::new(),
        };
        tries.retain(|tried| !(tried.key.starts_with(DRAFT_TRY_PREFIX) && tried.actor == "portbot"));
        caller.require(match &tries[..] {
            [] => Role::Triage,
            tries if tries.iter().all(|tried| tried.actor == caller.name) => Role::Try,
            _ => Role::Admin,
        })
    }

    /// Safe to repeat.
    pub async fn cancel(&self, caller: &Caller, id: i64) -> Result<()> {
        let job = find_job(&self.store, id).await?;
        self.require_control(caller, &job).await?;
        let mut db = self.store.write().await?;
        cancel_job(&mut db, &job, &caller.name, self.clock.now()).await?;
        db.commit().await?;
        match find_job(&self.store, id).await?.state {
            JobState::Done => Err(Error::conflict(format!("job {id} has finished already"))),
            _ => Ok(()),
        }
    }

    /// Queues a job again if a person has cancelled it.
    pub async fn undo_cancellation(&self, job: &JobRow) -> Result<()> {
        let mut db = self.store.write().await?;
        if db.undo_cancellation(job.id).await? {
            let text = format!("job {} is queued again", job.id);
            db.announce(NewEvent::new(&job.project, EventKind::JobsQueued, self.clock.now(), text).job(job.id));
        }
        db.commit().await?;
        self.store.signals().project_changed(&job.project).send_replace(());
        Ok(())
    }
}
