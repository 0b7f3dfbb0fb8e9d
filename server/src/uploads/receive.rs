//! Adds an upload to its run.
//!
//! A stored run never changes. So when more reports arrive, a new job replaces the old one and takes over its results
//! and log.

use std::sync::Arc;

use bytes::Bytes;
use portbot_ledger::Commit;
use portbot_model::api::*;
use portbot_store::{EarlierRun, PackedLog, UploadKey};
use tracing::Instrument;

use super::Uploads;
use super::contents::{Additions, UploadContents, verdict};
use super::reading::{check_amount, label, parse_part, too_many_results};
use crate::auth::Caller;
use crate::base::{Error, Result, in_background, random_hex};
use crate::history::{to_info, to_stored};
use crate::queue::{find_job, record_run};

/// One upload, with its reports decoded.
pub struct DecodedUpload {
    pub place: UploadPlace,
    pub reports: Vec<(ReportLabel, Bytes)>,
    pub build_error: Option<String>,
}

impl Uploads {
    /// Returns the job that now holds the run.
    pub async fn receive(self: &Arc<Self>, caller: &Caller, upload: DecodedUpload) -> Result<Job> {
        let token = caller.require_token()?;
        let DecodedUpload { place, reports, build_error } = upload;
        let part = place.part.as_deref().map(parse_part).transpose()?;
        let attempt = label("attempt", &place.attempt)?.unwrap_or_default().to_owned();
        check_amount(&reports, build_error.is_some() || part.is_some())?;
        let commit = self.commit_of(&place)?;
        let turn = self.one_at_a_time.clone().lock_owned().await;
        let uploads = self.clone();
        let uploader = caller.name.clone();
        let work = async move {
            let _turn = turn;
            let key = UploadKey {
                project: uploads.project.name(),
                target: &place.target,
                sha: commit.sha,
                attempt: &attempt,
            };
            loop {
                // Parsed again on a retry, so that `add` can free the reports before its peak of memory.
                let reports = uploads.read_reports(key, reports.clone()).await?;
                let build_error = build_error.clone();
                let contents = UploadContents {
                    reports,
                    part,
                    build_error,
                    fingerprint: place.fingerprint.clone(),
                    is_inherited: false,
                };
                if let Some(job) = uploads.add(key, &commit, (&uploader, token), contents).await? {
                    return find_job(&uploads.store, job).await;
                }
            }
        };
        // On a task of its own, or a dropped request would release the lock while the parser still runs.
        let job = tokio::spawn(work.in_current_span()).await.map_err(Error::internal)??;
        Ok(self.queue.describe(vec![job]).await?.remove(0))
    }

    fn commit_of(&self, place: &UploadPlace) -> Result<Commit> {
        let fork = self.project.target(&place.target)?.fork.as_deref();
        let history = self.repository.require_history()?;
        let commit = history.lookup(&place.commit)?;
        history.ledger.commit_on(fork, commit.sha).cloned().ok_or_else(|| {
            Error::invalid(format!(
                "{} is not on the branch that {} builds; upload its results once it has been merged",
                history.label(&to_info(commit)),
                place.target
            ))
        })
    }

    /// `None` if another server added to the same run meanwhile.
    async fn add(
        &self,
        key: UploadKey<'_>,
        commit: &Commit,
        (uploader, token): (&str, i64),
        contents: UploadContents,
    ) -> Result<Option<i64>> {
        let before = self.store.read().await?.upload(key).await?;
        let earlier = before.as_ref().map(|(job, _)| *job);
        let so_far = before.map(|(_, received)| received);
        let others = match contents.part {
            Some(part) => self.other_parts(key, so_far.as_ref(), part).await?,
            None => None,
        };
        let keeps_results = others.is_none();
        let (mut received, mut additions) = match others {
            Some(others) => others,
            None => (so_far.unwrap_or_default(), Additions::new(&self.store, key.project).await?),
        };
        let adds_something = contents.add_to(&mut received, &mut additions)?;
        drop(contents);
        if keeps_results && !adds_something && earlier.is_some() {
            return Ok(earlier);
        }
        let Additions { results, log } = additions;
        let start = received.log_bytes - log.len() as u64;
        let log = in_background(move || PackedLog::new(start, &log)).await?;
        let kept = match earlier.filter(|_| keeps_results) {
            Some(job) => self.store.read().await?.earlier_run(job).await?,
            None => None,
        };
        let count = results.count() + kept.as_ref().map_or(0, EarlierRun::result_count);
        if count > MAX_TESTS_PER_RUN || received.log_bytes > MAX_LOG_BYTES {
            return Err(too_many_results());
        }
        let (status, reason) = verdict(&received);
        let fingerprint = received.fingerprint.clone();
        let failures_only = Vec::from_iter(received.failures_only.clone());
        let report = RunReport { status, fingerprint, clean: true, failures_only, ..RunReport::infra(reason) };
        let scope = (key.project, key.target);
        let run = match kept {
            Some(kept) => self.store.runs().pack_addition(scope, report, kept, results).await,
            None => self.store.runs().pack_results(scope, report, results).await,
        };

        let mut db = self.store.write().await?;
        db.lock(&format!("upload {} {} {}", key.project, key.target, key.sha)).await?;
        if db.upload_job(key).await? != earlier {
            return Ok(None);
        }
        // Only now, since packing also fails if another server has just replaced the run.
        let run = run?;
        if earlier.is_none() {
            db.save_commits(key.project, vec![to_stored(commit)]).await?;
        } else if received.parts.len() < received.parts_expected as usize {
            db.expect_more();
        }
        let job = db.add_upload(key, (commit.landing, &random_hex::<8>()), &received, self.clock.now()).await?;
        let lease = match earlier {
            Some(earlier) => db.supersede_upload(earlier, (job, &run), self.clock.now()).await?,
            None => db.add_upload_lease(job, uploader, token, self.clock.now()).await?,
        };
        db.append_upload_log(lease, log).await?;
        let row = db.job(job).await?.ok_or_else(|| Error::internal("an uploaded job was not kept"))?;
        // Having no lease marks the run as an upload, which no worker is asked to confirm.
        record_run(db, &self.metrics, self.clock.now(), &row, None, run).await?;
        Ok(Some(job))
    }
}
