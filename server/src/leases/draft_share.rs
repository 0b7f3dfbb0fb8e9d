//! Keeps the tries of drafts, which nobody has asked for, from taking all the workers.

use portbot_store::{LeaseRow, OfferedTarget, Priority, Reader, Transaction};

use super::job_of;
use crate::base::Result;

/// They may have one slot in this many, and always one.
const SLOTS_PER_DRAFT: usize = 4;

/// Whether `more` jobs of drafts fit. The slots are those that run a job of these targets, and the `waiting` ones.
pub async fn has_room(db: &mut Reader, targets: &[OfferedTarget], waiting: usize, more: usize) -> Result<bool> {
    let (running, drafts) = db.count_running(targets).await?;
    Ok(drafts + more <= ((running + waiting) / SLOTS_PER_DRAFT).max(1))
}

/// Whether a new lease may be committed. Several workers can have seen the same room.
pub async fn admits(db: &mut Transaction, lease: &LeaseRow, targets: &[OfferedTarget], waiting: usize) -> Result<bool> {
    if job_of(db, lease).await?.priority != Priority::Draft {
        return Ok(true);
    }
    db.lock("tries of drafts").await?;
    has_room(db, targets, waiting, 0).await
}
