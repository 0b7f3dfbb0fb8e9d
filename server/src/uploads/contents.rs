//! What one upload adds to a run, and the status that the run then has.

use portbot_model::Status;
use portbot_model::api::*;
use portbot_model::text::truncate;
use portbot_store::{NewResults, Received, Store, StoredUpload};

use super::reading::ReadReport;
use crate::base::{Error, Result};

/// One upload, with its reports parsed.
pub struct UploadContents {
    pub reports: Vec<ReadReport>,
    pub part: Option<(u32, u32)>,
    pub build_error: Option<String>,
    pub fingerprint: Option<String>,
    pub is_inherited: bool,
}

/// The results and the log text that are added to a run.
pub struct Additions {
    pub results: NewResults,
    pub log: Vec<u8>,
}

impl Additions {
    pub async fn new(store: &Store, project: &str) -> Result<Self> {
        Ok(Self { results: store.runs().new_results(project).await?, log: Vec::new() })
    }
}

impl UploadContents {
    /// Adds the parts and reports that the run does not have yet. False if that changes nothing.
    pub fn add_to(&self, received: &mut Received, additions: &mut Additions) -> Result<bool> {
        let part = self.part.map(|(part, _)| part);
        let has_build_error = self.build_error.is_some();
        let mut kept = StoredUpload { part, is_inherited: self.is_inherited, has_build_error, reports: Vec::new() };
        let is_first = part.is_some_and(|part| !received.parts.contains(&part))
            || (has_build_error && received.build_error.is_none());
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
        let fingerprint = self.fingerprint.as_ref().map(brief).unwrap_or_default();
        let adds_fingerprint = received.fingerprint.is_empty() && !fingerprint.is_empty();
        if adds_fingerprint {
            received.fingerprint = fingerprint;
        }
        // Repeats are dropped within a part only: two parts may send equal reports, and each may be run again.
        let digest = |read: &ReadReport| part.map_or(read.digest.clone(), |part| format!("{} {part}", read.digest));
        for read in self.reports.iter().filter(|read| received.reports.insert(digest(read))) {
            let start = read.logged_at.unwrap_or_else(|| {
                let title = format!("==> {}{} <==\n", read.name, if self.is_inherited { ", inherited" } else { "" });
                let start = received.log_bytes + title.len() as u64;
                [title.as_bytes(), &read.bytes, b"\n"].iter().for_each(|bytes| additions.log.extend_from_slice(bytes));
                received.log_bytes = start + read.bytes.len() as u64 + 1;
                start
            });
            additions.results.extend(read.results(start));
            kept.reports.push(read.kept(start));
            if let Some(cause) = &read.report.incomplete {
                received.incomplete_reason.get_or_insert_with(|| format!("{}: {cause}", read.name));
            }
            if read.report.failures_only {
                received.failures_only.insert(read.suite.clone());
            }
        }
        let is_new = is_first || !kept.reports.is_empty();
        if is_new {
            received.uploads.push(kept);
        }
        Ok(is_new || adds_fingerprint)
    }
}

/// The run's status, unless a test failed, and the reason for it.
pub fn verdict(received: &Received) -> (Status, String) {
    let missing: Vec<String> = (1..=received.parts_expected)
        .filter(|part| !received.parts.contains(part))
        .map(|part| part.to_string())
        .collect();
    match (&received.build_error, &received.incomplete_reason) {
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
