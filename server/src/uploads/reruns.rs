//! When a CI runs one shard again, the new attempt inherits the other shards of the attempt before.
//!
//! A run keeps only the worse of two results for one test, so shards are separated by parsing their reports again.

use std::collections::BTreeSet;

use bytes::Bytes;
use portbot_model::api::{MAX_LOG_BYTES, ReportLabel};
use portbot_store::{Received, StoredUpload, UploadKey};

use super::Uploads;
use super::contents::{Additions, UploadContents};
use crate::base::{Error, Result};

impl Uploads {
    /// The run's other parts, for a `part` that has just arrived. `None` if they are already those in `so_far`.
    pub async fn other_parts(
        &self,
        key: UploadKey<'_>,
        so_far: Option<&Received>,
        (part, of): (u32, u32),
    ) -> Result<Option<(Received, Additions)>> {
        let is_replaced = |upload: &StoredUpload| upload.is_inherited && upload.part == Some(part);
        if so_far.is_some_and(|received| !received.uploads.iter().any(is_replaced)) {
            return Ok(None);
        }
        let nearest = self.store.read().await?.nearest_attempt(key).await?;
        let Some((lease, source)) = nearest.filter(|(_, source)| source.parts_expected == of) else { return Ok(None) };
        let mut received = Received::default();
        let mut additions = Additions::new(&self.store, key.project).await?;
        let mut left_out = BTreeSet::from([Some(part)]);
        if let Some(Received { build_error, fingerprint, log_bytes, .. }) = so_far.cloned() {
            received = Received { build_error, fingerprint, log_bytes, ..received };
        } else if log_bytes_of(&source) > MAX_LOG_BYTES / 2 {
            // Inherited parts must leave room in the log to be uploaded again.
            return Ok(None);
        } else {
            left_out.extend(source.uploads.iter().filter(|it| it.has_build_error).map(|it| it.part).chain([None]));
        }
        for upload in source.uploads.iter().filter(|upload| !left_out.contains(&upload.part)) {
            let Some(reports) = self.reports_in_log(lease, upload).await? else {
                let gone = "this attempt's log has been deleted for its age; upload all parts under another `attempt`";
                return if so_far.is_some() { Err(Error::conflict(gone)) } else { Ok(None) };
            };
            let mut reports = self.read_reports(key, reports).await?;
            for (read, kept) in reports.iter_mut().zip(&upload.reports) {
                read.logged_at = so_far.map(|_| kept.log.start);
            }
            let contents = UploadContents {
                reports,
                part: upload.part.map(|part| (part, of)),
                build_error: source.build_error.clone().filter(|_| upload.has_build_error),
                fingerprint: None,
                is_inherited: upload.is_inherited || so_far.is_none(),
            };
            contents.add_to(&mut received, &mut additions)?;
        }
        Ok(Some((received, additions)))
    }

    /// `None` if the log is gone.
    async fn reports_in_log(&self, lease: i64, upload: &StoredUpload) -> Result<Option<Vec<(ReportLabel, Bytes)>>> {
        let (Some(first), Some(last)) = (upload.reports.first(), upload.reports.last()) else {
            return Ok(Some(Vec::new()));
        };
        let Some(log) = self.store.logs().read(lease, first.log.start..last.log.end).await? else { return Ok(None) };
        let log = Bytes::from(log);
        let place = |offset: u64| (offset - first.log.start) as usize;
        let reports =
            upload.reports.iter().map(|it| (it.label.clone(), log.slice(place(it.log.start)..place(it.log.end))));
        Ok(Some(reports.collect()))
    }
}

fn log_bytes_of(received: &Received) -> u64 {
    received.uploads.iter().flat_map(|upload| &upload.reports).map(|report| report.log.end - report.log.start).sum()
}
