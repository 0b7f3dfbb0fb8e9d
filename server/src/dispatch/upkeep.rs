//! Heartbeats and pieces of logs, which a fleet sends by the hundred each second.
//!
//! All that are waiting share one transaction. They then cost one sync of the disk between them, and keep a lease or a
//! report waiting for one turn at the database only.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::oneshot;

use super::lease_lost;
use crate::store::{Appended, Db, PackedLog};
use crate::{App, Error, Result, now};

/// A transaction whose connection hangs keeps the next waiting no longer than this.
const LONGEST_TURN: Duration = Duration::from_secs(1);

pub enum Write {
    Heartbeat { worker: String },
    Log(PackedLog),
}

/// A write is given back if another transaction has its lease, for which the rest must not wait.
type Reply = oneshot::Sender<Result<Option<Write>>>;

#[derive(Default)]
pub struct Upkeep {
    /// Each with its lease.
    waiting: Mutex<Vec<((i64, Write), Reply)>>,
    /// Held for the length of a transaction.
    writing: tokio::sync::Mutex<()>,
}

/// Returns once it is committed.
pub async fn write(app: &App, lease: i64, write: Write) -> Result<()> {
    let (reply, answer) = oneshot::channel();
    let is_first = {
        let mut waiting = app.upkeep.waiting.lock().expect("not poisoned");
        waiting.push(((lease, write), reply));
        waiting.len() == 1
    };
    if is_first {
        // As a task of its own, since the others must not depend on this request's connection.
        tokio::spawn(write_waiting(app.clone()));
    }
    let Some(given_back) = answer.await.map_err(Error::internal)?? else { return Ok(()) };
    let mut db = app.store.write().await?;
    apply(app, &mut db, lease, given_back).await??;
    Ok(db.commit().await?)
}

async fn write_waiting(app: App) {
    let _writing = tokio::time::timeout(LONGEST_TURN, app.upkeep.writing.lock()).await;
    let db = app.store.write().await;
    let waiting = std::mem::take(&mut *app.upkeep.waiting.lock().expect("not poisoned"));
    let (writes, replies): (Vec<_>, Vec<Reply>) = waiting.into_iter().unzip();
    match async { commit(&app, db?, writes).await }.await {
        Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer)),
        Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
    }
}

/// Gives the reply to each.
async fn commit(app: &App, mut db: Db, writes: Vec<(i64, Write)>) -> Result<Vec<Result<Option<Write>>>> {
    let own = db.lock_free_leases(&Vec::from_iter(writes.iter().map(|(lease, _)| *lease))).await?;
    let mut answers = Vec::new();
    for (lease, write) in writes {
        answers.push(match own.contains(&lease) {
            true => apply(app, &mut db, lease, write).await?.map(|()| None),
            false => Ok(Some(write)),
        });
    }
    db.commit().await?;
    Ok(answers)
}

/// The inner error is a refusal, after which the transaction can go on.
async fn apply(app: &App, db: &mut Db, lease: i64, write: Write) -> Result<Result<()>> {
    Ok(match write {
        Write::Heartbeat { worker } => {
            db.touch_worker(&worker, now()).await?;
            db.renew_lease(lease, app.lease_expiry()).await?.then_some(()).ok_or_else(|| lease_lost(lease))
        }
        Write::Log(log) => match db.append_log(lease, log).await? {
            Appended::Stored => Ok(()),
            Appended::Gap(length) => {
                Err(Error::conflict(format!("the log has only {length} bytes; send what follows them first")))
            }
            Appended::LeaseEnded => Err(lease_lost(lease)),
        },
    })
}
