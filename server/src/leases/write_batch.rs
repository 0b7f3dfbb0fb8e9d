//! Group commit for heartbeats and log chunks, which a fleet sends by the hundred each second.
//!
//! All the writes that are waiting share one transaction, and so one sync of the disk.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use portbot_model::api::ProgressReport;
use portbot_model::config::Interval;
use portbot_store::{Appended, PackedLog, Store, Transaction};
use tokio::sync::oneshot;

use crate::base::{Clock, Error, ErrorKind, Result};

/// The longest that a transaction whose connection hangs can hold up the next.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

pub enum Write {
    Heartbeat { worker: String },
    Progress(ProgressReport),
    Log(PackedLog),
}

/// `Some` hands the write back, because another transaction has locked its lease. The caller then retries it alone,
/// so that the batch does not block.
type Reply = oneshot::Sender<Result<Option<Write>>>;

pub struct WriteBatch {
    store: Store,
    clock: Clock,
    lease_ttl: Interval,
    /// Each write with the id of its lease.
    waiting: Mutex<Vec<((i64, Write), Reply)>>,
    /// Held during a transaction.
    writing: tokio::sync::Mutex<()>,
}

pub fn lease_lost(id: i64) -> Error {
    let message =
        format!("lease {id} has ended, and its job was cancelled or may have gone to another worker; drop the job");
    Error::new(ErrorKind::LeaseLost, message)
}

impl WriteBatch {
    pub fn new(store: Store, clock: Clock, lease_ttl: Interval) -> Self {
        Self { store, clock, lease_ttl, waiting: Mutex::default(), writing: Default::default() }
    }

    /// Returns once it is committed.
    pub async fn write(self: &Arc<Self>, lease: i64, write: Write) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        let is_first = {
            let mut waiting = self.waiting.lock();
            waiting.push(((lease, write), reply));
            waiting.len() == 1
        };
        if is_first {
            // On a task of its own, so that the batch is still written if this request is dropped.
            let batch = self.clone();
            tokio::spawn(async move { batch.write_waiting().await });
        }
        let Some(given_back) = answer.await.map_err(Error::internal)?? else { return Ok(()) };
        let mut db = self.store.write().await?;
        self.apply(&mut db, lease, given_back).await??;
        Ok(db.commit().await?)
    }

    async fn write_waiting(&self) {
        let _writing = tokio::time::timeout(LONGEST_WAIT, self.writing.lock()).await;
        let db = self.store.write().await;
        let waiting = std::mem::take(&mut *self.waiting.lock());
        let (writes, replies): (Vec<_>, Vec<Reply>) = waiting.into_iter().unzip();
        match async { self.commit(db?, writes).await }.await {
            Ok(answers) => replies.into_iter().zip(answers).for_each(|(reply, answer)| _ = reply.send(answer)),
            Err(error) => replies.into_iter().for_each(|reply| _ = reply.send(Err(error.clone()))),
        }
    }

    /// Returns a reply for each write.
    async fn commit(&self, mut db: Transaction, writes: Vec<(i64, Write)>) -> Result<Vec<Result<Option<Write>>>> {
        let own = db.try_lock_leases(&Vec::from_iter(writes.iter().map(|(lease, _)| *lease))).await?;
        let mut answers = Vec::new();
        for (lease, write) in writes {
            answers.push(match own.contains(&lease) {
                true => self.apply(&mut db, lease, write).await?.map(|()| None),
                false => Ok(Some(write)),
            });
        }
        db.commit().await?;
        Ok(answers)
    }

    /// The inner error is a refusal, after which the transaction can go on.
    async fn apply(&self, db: &mut Transaction, lease: i64, write: Write) -> Result<Result<()>> {
        Ok(match write {
            Write::Heartbeat { worker } => {
                db.touch_worker(&worker, self.clock.now()).await?;
                db.renew_lease(lease, self.clock.after(self.lease_ttl.0))
                    .await?
                    .then_some(())
                    .ok_or_else(|| lease_lost(lease))
            }
            Write::Progress(progress) => {
                let is_live = db.record_progress(lease, &progress, self.clock.now()).await?;
                is_live.then_some(()).ok_or_else(|| lease_lost(lease))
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
}
