//! Turns the reports of a team's own CI into ordinary runs.
//!
//! A run never changes. So when more reports come for it, a new job takes the old results with the new, and the log.

use std::sync::Arc;

use bytes::Bytes;
use portbot_ledger::Commit;
use portbot_model::Status;
use portbot_model::api::*;
use portbot_model::config::{Config, ReportFormat};
use portbot_model::text::{one_line, truncate};
use portbot_results::report::{self, Report};
use sha2::{Digest, Sha256};

use crate::access::Caller;
use crate::history::to_stored;
use crate::project::Project;
use crate::store::{PackedLog, Received, UploadKey};
use crate::{App, Error, Result, dispatch, in_background, now, random_hex, upstream, views};

const DEFAULT_SUITE: &str = "tests";
const MAX_LABEL_CHARS: usize = 200;

/// One upload, with its reports decoded.
pub struct Delivery {
    pub place: UploadPlace,
    pub reports: Vec<(ReportLabel, Bytes)>,
    pub build_error: Option<String>,
}

struct ReadReport {
    digest: String,
    name: String,
    suite: String,
    variant: String,
    bytes: Bytes,
    report: Report,
}

/// Gives the job that now holds the run.
pub async fn receive(app: &App, project: &Arc<Project>, caller: &Caller, delivery: Delivery) -> Result<Job> {
    let token = caller.token.ok_or_else(|| Error::forbidden("an upload must show a token"))?;
    let Delivery { place, reports, build_error } = delivery;
    let part = place.part.as_deref().map(parse_part).transpose()?;
    let attempt = label("attempt", &place.attempt)?.unwrap_or_default();
    check_amount(&reports, build_error.is_some() || part.is_some())?;
    let commit = landed_commit(app, project, &place).await?;
    let owner = project.clone();
    let read = move || reports.into_iter().map(|(label, bytes)| read_report(&owner.config, label, bytes)).collect();
    let reports: Result<Vec<ReadReport>> = in_background(read).await?;
    let news = News { reports: reports?, part, build_error, fingerprint: place.fingerprint };

    let key = UploadKey { project: project.name(), target: &place.target, sha: commit.sha, attempt };
    // Within one server this saves doing the work twice. Between servers, `add` finds out and starts again.
    let _turn = project.uploading.lock().await;
    let job = loop {
        if let Some(job) = add(app, key, &commit, (&caller.name, token), &news).await? {
            break views::jobs::row(app, job).await?;
        }
    };
    Ok(views::jobs::describe(app, project, vec![job]).await?.remove(0))
}

fn parse_part(text: &str) -> Result<(u32, u32)> {
    let numbers =
        text.split_once('/').and_then(|(part, of)| Some((part.trim().parse().ok()?, of.trim().parse().ok()?)));
    numbers.filter(|(part, of)| (1..=*of).contains(part) && *of <= MAX_UPLOAD_PARTS).ok_or_else(|| {
        Error::invalid(format!("`part` is `{text}`; write 2/5 for the second of five, with at most {MAX_UPLOAD_PARTS}"))
    })
}

fn label<'a>(field: &str, text: &'a Option<String>) -> Result<Option<&'a str>> {
    match text.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > MAX_LABEL_CHARS || text != one_line(text) => {
            Err(Error::invalid(format!("`{field}` takes at most {MAX_LABEL_CHARS} characters, on one line")))
        }
        text => Ok(text),
    }
}

fn check_amount(reports: &[(ReportLabel, Bytes)], may_be_empty: bool) -> Result<()> {
    if reports.len() > MAX_UPLOAD_REPORTS
        || reports.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > MAX_UPLOAD_BYTES
    {
        return Err(too_much());
    }
    if reports.is_empty() && !may_be_empty {
        return Err(Error::invalid("the upload has no report; add one to `reports`, or give a `build_error`"));
    }
    Ok(())
}

fn too_much() -> Error {
    Error::too_large(format!(
        "one upload holds at most {MAX_UPLOAD_REPORTS} reports and {} MiB; send them in parts",
        MAX_UPLOAD_BYTES >> 20
    ))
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

fn read_report(config: &Config, given: ReportLabel, bytes: Bytes) -> Result<ReadReport> {
    let suite = label("suite", &given.suite)?.unwrap_or(DEFAULT_SUITE).to_owned();
    let variant = label("variant", &given.variant)?.unwrap_or_default().to_owned();
    let name = one_line(&truncate(given.name.as_deref().unwrap_or(&suite), MAX_LABEL_CHARS));
    if suite.contains('/') {
        return Err(Error::invalid(format!("the suite `{suite}` has a slash; give it a plain name")));
    }
    let configured = config.tests.iter().find(|configured| configured.name == suite);
    let patterns = configured.and_then(|suite| suite.patterns.as_ref());
    let usual = configured.and_then(|suite| suite.format).filter(|format| *format != ReportFormat::Exit);
    let format = given.format.or(usual).or(patterns.map(|_| ReportFormat::Lines)).unwrap_or(ReportFormat::Auto);
    if format == ReportFormat::Exit {
        return Err(Error::invalid(format!("{name}: `exit` is no format of a report; leave `format` out")));
    }
    if format == ReportFormat::Lines && patterns.is_none() {
        return Err(Error::invalid(format!("{name}: `lines` needs a [[tests]] table named `{suite}` with `patterns`")));
    }
    let report = report::parse(format, patterns, &bytes).map_err(Error::invalid)?;
    if report.refused {
        return Err(Error::too_large(format!("{name}: {}", report.incomplete.unwrap_or_default())));
    }
    let digest = Sha256::new().chain_update(format!("{suite}\n{variant}\n")).chain_update(&bytes).finalize();
    Ok(ReadReport { digest: hex::encode(&digest[..10]), name, suite, variant, bytes, report })
}

/// What one upload adds to a run.
struct News {
    reports: Vec<ReadReport>,
    part: Option<(u32, u32)>,
    build_error: Option<String>,
    fingerprint: Option<String>,
}

impl News {
    /// Notes what had not come before, and gives its results and its stretch of the log.
    fn add_to(&self, received: &mut Received) -> Result<(Vec<TestResult>, Vec<u8>)> {
        if let Some((part, of)) = self.part {
            if ![0, of].contains(&received.parts_expected) {
                let before = received.parts_expected;
                let message =
                    format!("this run has {before} parts, not {of}; name another `attempt` to begin a new one");
                return Err(Error::conflict(message));
            }
            received.parts_expected = of;
            received.parts.insert(part);
        }
        let brief = |text: &String| truncate(text.trim(), MAX_DETAIL_CHARS).into_owned();
        received.build_error = received.build_error.take().or(self.build_error.as_ref().map(brief));
        if received.fingerprint.is_empty() {
            received.fingerprint = self.fingerprint.as_ref().map(brief).unwrap_or_default();
        }
        let (mut results, mut log) = (Vec::new(), Vec::new());
        for read in self.reports.iter().filter(|read| received.reports.insert(read.digest.clone())) {
            log.extend(format!("==> {} <==\n", read.name).bytes());
            results.extend(read.results(received.log_bytes + log.len() as u64));
            log.extend_from_slice(&read.bytes);
            log.push(b'\n');
            if let Some(cause) = &read.report.incomplete {
                received.flaw.get_or_insert_with(|| format!("{}: {cause}", read.name));
            }
            if read.report.failures_only {
                received.failures_only.insert(read.suite.clone());
            }
        }
        received.log_bytes += log.len() as u64;
        Ok((results, log))
    }
}

impl ReadReport {
    /// `start` is where the report begins in the log.
    fn results(&self, start: u64) -> impl Iterator<Item = TestResult> {
        self.report.results().into_iter().map(move |case| TestResult {
            suite: self.suite.clone(),
            name: case.name,
            variant: if case.variant.is_empty() { self.variant.clone() } else { case.variant },
            outcome: case.outcome,
            detail: case.detail,
            listed: false,
            duration_ms: case.duration_ms,
            log: (!case.span.is_empty())
                .then(|| LogSpan { start: start + case.span.start, end: start + case.span.end }),
        })
    }
}

/// The status unless a test failed, and the reason for it.
fn verdict(received: &Received) -> (Status, String) {
    let missing: Vec<String> = (1..=received.parts_expected)
        .filter(|part| !received.parts.contains(part))
        .map(|part| part.to_string())
        .collect();
    match (&received.build_error, &received.flaw) {
        (Some(cause), _) => (Status::BuildError, cause.clone()),
        (None, Some(flaw)) => (Status::Incomplete, flaw.clone()),
        (None, None) if !missing.is_empty() => {
            let reason = format!("of {} parts, these have not come: {}", received.parts_expected, missing.join(", "));
            (Status::Incomplete, reason)
        }
        (None, None) if received.reports.is_empty() => (Status::Incomplete, "no part had a report".to_owned()),
        (None, None) => (Status::Pass, String::new()),
    }
}

/// `None` if another server added to the same run meanwhile.
async fn add(
    app: &App,
    key: UploadKey<'_>,
    commit: &Commit,
    (uploader, token): (&str, i64),
    news: &News,
) -> Result<Option<i64>> {
    let before = app.store.read().await?.upload(key).await?;
    let earlier = before.as_ref().map(|(job, _)| *job);
    let mut received = before.as_ref().map(|(_, received)| received.clone()).unwrap_or_default();
    let (mut tests, log) = news.add_to(&mut received)?;
    if before.as_ref().is_some_and(|(_, before)| *before == received) {
        return Ok(earlier);
    }
    if let Some(job) = earlier {
        match app.store.results(&views::jobs::row(app, job).await?).await {
            Ok(results) => drop(tests.splice(..0, results.all())),
            Err(_) if app.store.read().await?.upload(key).await? != before => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
    if tests.len() > MAX_TESTS_PER_RUN || received.log_bytes > MAX_LOG_BYTES {
        return Err(Error::too_large(format!(
            "a run holds at most {MAX_TESTS_PER_RUN} results and {} MiB of reports; split the suites over targets",
            MAX_LOG_BYTES >> 20
        )));
    }
    let (status, reason) = verdict(&received);
    let (fingerprint, failures_only) = (received.fingerprint.clone(), Vec::from_iter(received.failures_only.clone()));
    let report = RunReport { status, reason, fingerprint, clean: true, steps: Vec::new(), tests, failures_only };
    let run = app.store.pack_run((key.project, key.target), report).await?;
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
