//! Gives an attempt the parts that it does not run again, from the attempt before.
//!
//! A run keeps only the worse of two results for one test, so parts are told apart by reading their reports again.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use portbot_model::api::{MAX_LOG_BYTES, ReportLabel};

use super::news::{Gain, News};
use super::reading::read_reports;
use crate::project::Project;
use crate::store::{KeptUpload, Received, UploadKey};
use crate::{App, Error, Result};

/// What a run is without a part that has just come for it. `None` if it stays as it is, which `so_far` says.
pub async fn other_parts(
    app: &App,
    project: &Arc<Project>,
    key: UploadKey<'_>,
    so_far: Option<&Received>,
    (part, of): (u32, u32),
) -> Result<Option<(Received, Gain)>> {
    let is_replaced = |upload: &KeptUpload| upload.is_inherited && upload.part == Some(part);
    if so_far.is_some_and(|received| !received.uploads.iter().any(is_replaced)) {
        return Ok(None);
    }
    let nearest = app.store.read().await?.nearest_attempt(key).await?;
    let Some((lease, source)) = nearest.filter(|(_, source)| source.parts_expected == of) else { return Ok(None) };
    let (mut received, mut gain) = (Received::default(), Gain::new(&app.store, key.project).await?);
    let mut left_out = BTreeSet::from([Some(part)]);
    if let Some(Received { build_error, fingerprint, log_bytes, .. }) = so_far.cloned() {
        received = Received { build_error, fingerprint, log_bytes, ..received };
    } else if log_bytes_of(&source) > MAX_LOG_BYTES / 2 {
        // The parts would have no room to come again.
        return Ok(None);
    } else {
        left_out.extend(source.uploads.iter().filter(|it| it.has_build_error).map(|it| it.part).chain([None]));
    }
    for upload in source.uploads.iter().filter(|upload| !left_out.contains(&upload.part)) {
        let Some(reports) = reports_in_log(app, lease, upload).await? else {
            let gone = "this attempt's log has been deleted for its age; upload all parts under another `attempt`";
            return if so_far.is_some() { Err(Error::conflict(gone)) } else { Ok(None) };
        };
        let mut reports = read_reports(project, key, reports).await?;
        for (read, kept) in reports.iter_mut().zip(&upload.reports) {
            read.logged_at = so_far.map(|_| kept.log.start);
        }
        let news = News {
            reports,
            part: upload.part.map(|part| (part, of)),
            build_error: source.build_error.clone().filter(|_| upload.has_build_error),
            fingerprint: None,
            is_inherited: upload.is_inherited || so_far.is_none(),
        };
        news.add_to(&mut received, &mut gain)?;
    }
    Ok(Some((received, gain)))
}

fn log_bytes_of(received: &Received) -> u64 {
    received.uploads.iter().flat_map(|upload| &upload.reports).map(|report| report.log.end - report.log.start).sum()
}

/// `None` if the log is gone.
async fn reports_in_log(app: &App, lease: i64, upload: &KeptUpload) -> Result<Option<Vec<(ReportLabel, Bytes)>>> {
    let (Some(first), Some(last)) = (upload.reports.first(), upload.reports.last()) else {
        return Ok(Some(Vec::new()));
    };
    let Some(log) = app.store.read_log(lease, first.log.start..last.log.end).await? else { return Ok(None) };
    let (log, place) = (Bytes::from(log), |offset: u64| (offset - first.log.start) as usize);
    let reports = upload.reports.iter().map(|it| (it.label.clone(), log.slice(place(it.log.start)..place(it.log.end))));
    Ok(Some(reports.collect()))
}
