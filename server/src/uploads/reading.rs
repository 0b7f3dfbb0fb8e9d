//! Checks an upload's labels, and parses its reports.

use std::sync::Arc;

use bytes::Bytes;
use portbot_ledger::read_lists;
use portbot_model::api::*;
use portbot_model::config::{Config, ReportFormat};
use portbot_model::text::{one_line, truncate};
use portbot_results::lists::{BuildFlags, ListEvaluator, apply_recorded};
use portbot_results::report::{self, Report};
use portbot_store::{StoredReport, UploadKey};
use sha2::{Digest, Sha256};

use super::Uploads;
use crate::base::{Error, Result, in_background};

const DEFAULT_SUITE: &str = "tests";
const MAX_LABEL_CHARS: usize = 200;

pub struct ReadReport {
    pub digest: String,
    pub name: String,
    pub suite: String,
    variant: String,
    pub bytes: Bytes,
    pub report: Report,
    /// Where it begins in the run's log, if it is there already.
    pub logged_at: Option<u64>,
    /// The label that it was uploaded with.
    format: ReportFormat,
    /// For a report format whose outcomes depend on the commit's test lists.
    judge: Option<Arc<ListEvaluator>>,
    recorded: Arc<[Expectation]>,
}

pub fn parse_part(text: &str) -> Result<(u32, u32)> {
    let numbers =
        text.split_once('/').and_then(|(part, of)| Some((part.trim().parse().ok()?, of.trim().parse().ok()?)));
    numbers.filter(|(part, of)| (1..=*of).contains(part) && *of <= MAX_UPLOAD_PARTS).ok_or_else(|| {
        Error::invalid(format!("`part` is `{text}`; write 2/5 for the second of five, with at most {MAX_UPLOAD_PARTS}"))
    })
}

pub fn label<'a>(field: &str, text: &'a Option<String>) -> Result<Option<&'a str>> {
    match text.as_deref().map(str::trim).filter(|text| !text.is_empty()) {
        Some(text) if text.chars().count() > MAX_LABEL_CHARS || text != one_line(text) => {
            Err(Error::invalid(format!("`{field}` takes at most {MAX_LABEL_CHARS} characters, on one line")))
        }
        text => Ok(text),
    }
}

pub fn check_amount(reports: &[(ReportLabel, Bytes)], may_be_empty: bool) -> Result<()> {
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

pub fn too_many_results() -> Error {
    Error::too_large(format!(
        "a run holds at most {MAX_TESTS_PER_RUN} results and {} MiB of reports; split the suites over targets",
        MAX_LOG_BYTES >> 20
    ))
}

/// Parses the reports, and stops as soon as they hold more results than a run may have.
fn read_all(config: &Config, reports: Vec<(ReportLabel, Bytes)>) -> Result<Vec<ReadReport>> {
    let mut room = MAX_TESTS_PER_RUN;
    let read = |(label, bytes)| {
        let read = read_report(config, label, bytes)?;
        room = room.checked_sub(read.report.cases.len()).ok_or_else(too_many_results)?;
        Ok(read)
    };
    reports.into_iter().map(read).collect()
}

impl Uploads {
    pub async fn read_reports(
        &self,
        key: UploadKey<'_>,
        reports: Vec<(ReportLabel, Bytes)>,
    ) -> Result<Vec<ReadReport>> {
        let owner = self.project.clone();
        let reports = in_background(move || read_all(&owner.config, reports)).await?;
        let mut reports = reports?;
        let recorded = self.store.read().await?.expectations_in_force((key.project, key.target)).await?;
        let recorded = Arc::<[Expectation]>::from(recorded);
        reports.iter_mut().for_each(|read| read.recorded = recorded.clone());
        let plan = &self.project.target(key.target)?.plan;
        let needs_lists = |read: &ReadReport| read.report.format == ReportFormat::V8Verbose;
        if !plan.lists.is_empty() && reports.iter().any(needs_lists) {
            let configs = plan.lists.clone();
            let commit = key.sha;
            // The runner cannot have obeyed a list that does not parse.
            let lists = self
                .repository
                .mirror
                .read(move |repo| Ok(read_lists(repo, &configs, commit).unwrap_or_default()))
                .await;
            let lists =
                lists.map_err(|cause| Error::unavailable(format!("cannot read the lists of {commit}: {cause:#}")))?;
            let judge = Arc::new(ListEvaluator::new(lists, plan, BuildFlags::default()));
            reports.iter_mut().filter(|read| needs_lists(read)).for_each(|read| read.judge = Some(judge.clone()));
        }
        Ok(reports)
    }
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
    Ok(ReadReport {
        digest: hex::encode(&digest[..10]),
        name,
        suite,
        variant,
        bytes,
        report,
        logged_at: None,
        format,
        judge: None,
        recorded: Arc::default(),
    })
}

impl ReadReport {
    /// `start` is where the report begins in the log.
    pub fn results(&self, start: u64) -> impl Iterator<Item = TestResult> {
        let results = self.report.results().map(move |case| TestResult {
            suite: self.suite.clone(),
            name: case.name,
            variant: if case.variant.is_empty() { self.variant.clone() } else { case.variant },
            outcome: case.outcome,
            detail: case.detail,
            listed: false,
            duration_ms: case.duration_ms,
            log: (!case.span.is_empty())
                .then(|| LogSpan { start: start + case.span.start, end: start + case.span.end }),
        });
        results.map(|mut result| {
            self.judge.iter().for_each(|judge| judge.interpret(&mut result, &self.report));
            apply_recorded(&self.recorded, &mut result);
            result
        })
    }

    pub fn kept(&self, start: u64) -> StoredReport {
        let [name, suite, variant] = [&self.name, &self.suite, &self.variant].map(|text| Some(text.clone()));
        StoredReport {
            label: ReportLabel { name, suite, variant, format: Some(self.format) },
            log: LogSpan { start, end: start + self.bytes.len() as u64 },
            tests_counted: self.report.tests_counted(),
        }
    }
}
