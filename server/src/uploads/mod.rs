//! Turns the reports of a team's own CI into ordinary runs.
//!
//! A run never changes. So when more reports come for it, a new job takes the old results with the new, and the log.

mod news;
mod reading;
mod reruns;

use std::sync::Arc;

use bytes::Bytes;
use portbot_ledger::Commit;
use portbot_model::api::*;
use tracing::Instrument;

use self::news::{Gain, News, verdict};
use self::reading::{check_amount, label, parse_part, read_reports, too_many_results};
use crate::access::Caller;
use crate::history::to_stored;
use crate::project::Project;
use crate::store::{PackedLog, UploadKey};
use crate::{App, Error, Result, dispatch, in_background, now, random_hex, upstream, views};

/// One upload, with its reports decoded.
pub struct Delivery {
    pub place: UploadPlace,
    pub reports: Vec<(ReportLabel, Bytes)>,
    pub build_error: Option<String>,
}

/// Gives the job that now holds the run.
pub async fn receive(app: &App, project: &Arc<Project>, caller: &Caller, delivery: Delivery) -> Result<Job> {
    let token = caller.token.ok_or_else(|| Error::forbidden("an upload must show a token"))?;
    let Delivery { place, reports, build_error } = delivery;
    let part = place.part.as_deref().map(parse_part).transpose()?;
    let attempt = label("attempt", &place.attempt)?.unwrap_or_default().to_owned();
    check_amount(&reports, build_error.is_some() || part.is_some())?;
    let commit = landed_commit(app, project, &place).await?;
    // A report can take hundreds of megabytes once it is read, so a server reads and adds one upload at a time.
    let turn = app.uploading.clone().lock_owned().await;
    let (own_app, owner, uploader) = (app.clone(), project.clone(), caller.name.clone());
    let work = async move {
        let (_turn, app, project) = (turn, &own_app, &owner);
        let key = UploadKey { project: project.name(), target: &place.target, sha: commit.sha, attempt: &attempt };
        loop {
            // Read anew on a second try, so that `add` can let go of them before it needs the most memory.
            let (reports, build_error) = (read_reports(project, key, reports.clone()).await?, build_error.clone());
            let news = News { reports, part, build_error, fingerprint: place.fingerprint.clone(), is_inherited: false };
            if let Some(job) = add(app, project, key, &commit, (&uploader, token), news).await? {
                return views::jobs::row(app, job).await;
            }
        }
    };
    // On a task of its own, or a caller who hangs up would end the turn while the parser goes on.
    let job = tokio::spawn(work.in_current_span()).await.map_err(Error::internal)??;
    Ok(views::jobs::describe(app, project, vec![job]).await?.remove(0))
}

async fn landed_commit(app: &App, project: &Arc<Project>, place: &UploadPlace) -> Result<Commit> {
    let fork = project.target(&place.target)?.fork.as_deref();
    // A quick CI can be ahead of the next poll.
    if project.history().is_none_or(|history| history.lookup(&place.commit).is_err()) {
        upstream::sync_detached(app, project).await?;
    }
    let history = project.require_history()?;
    let commit = history.lookup(&place.commit)?;
    if !history.is_landed(fork, commit.landing, commit.sha) {
        return Err(Error::invalid(format!(
            "{} is not on the first-parent line of the branch that {} builds; upload the results of the merge",
            commit.label(),
            place.target
        )));
    }
    Ok(commit.clone())
}

/// `None` if another server added to the same run meanwhile.
async fn add(
    app: &App,
    project: &Arc<Project>,
    key: UploadKey<'_>,
    commit: &Commit,
    (uploader, token): (&str, i64),
    news: News,
) -> Result<Option<i64>> {
    let before = app.store.read().await?.upload(key).await?;
    let earlier = before.as_ref().map(|(job, _)| *job);
    let so_far = before.as_ref().map(|(_, received)| received);
    let others = match news.part {
        Some(part) => reruns::other_parts(app, project, key, so_far, part).await?,
        None => None,
    };
    let keeps_results = others.is_none();
    let (mut received, mut gain) = match others {
        Some(others) => others,
        None => (so_far.cloned().unwrap_or_default(), Gain::new(&app.store, key.project).await?),
    };
    news.add_to(&mut received, &mut gain)?;
    drop(news);
    let Gain { results: mut tests, log } = gain;
    if before.as_ref().is_some_and(|(_, before)| *before == received) {
        return Ok(earlier);
    }
    if let Some(job) = earlier.filter(|_| keeps_results) {
        match app.store.results(&views::jobs::row(app, job).await?).await {
            Ok(results) => tests.prepend(&results),
            Err(_) if app.store.read().await?.upload(key).await? != before => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
    if tests.count() > MAX_TESTS_PER_RUN || received.log_bytes > MAX_LOG_BYTES {
        return Err(too_many_results());
    }
    let (status, reason) = verdict(&received);
    let (fingerprint, failures_only) = (received.fingerprint.clone(), Vec::from_iter(received.failures_only.clone()));
    let report =
        RunReport { status, reason, fingerprint, clean: true, steps: Vec::new(), tests: Vec::new(), failures_only };
    let run = app.store.pack_results((key.project, key.target), report, tests).await?;
    let start = received.log_bytes - log.len() as u64;
    let log = in_background(move || PackedLog::new(start, &log)).await?;

    let mut db = app.store.write().await?;
    db.lock(&format!("upload {} {} {}", key.project, key.target, key.sha)).await?;
    if db.upload(key).await? != before {
        return Ok(None);
    }
    db.remember_commits(key.project, vec![to_stored(commit)]).await?;
    let job = db.add_upload(key, (commit.landing, &random_hex::<8>()), &received, now()).await?;
    let lease = match earlier {
        Some(earlier) => db.supersede_upload(earlier, job, now()).await?,
        None => db.add_upload_lease(job, uploader, token, now()).await?,
    };
    db.append_upload_log(lease, log).await?;
    let row = db.job(job).await?.ok_or_else(|| Error::internal("an uploaded job was not kept"))?;
    // A run without a lease is known for an upload, and no worker is asked to confirm it.
    dispatch::settle(app, db, &row, None, run).await?;
    Ok(Some(job))
}
