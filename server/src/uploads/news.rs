//! What one upload adds to a run, and the status that the run then has.

use portbot_model::Status;
use portbot_model::api::*;
use portbot_model::text::truncate;

use super::reading::ReadReport;
use crate::store::Received;
use crate::{Error, Result};

/// What one upload adds to a run.
pub struct News {
    pub reports: Vec<ReadReport>,
    pub part: Option<(u32, u32)>,
    pub build_error: Option<String>,
    pub fingerprint: Option<String>,
}

impl News {
    /// Notes what had not come before, and gives its results and its stretch of the log.
    pub fn add_to(&self, received: &mut Received) -> Result<(Vec<TestResult>, Vec<u8>)> {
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

/// The status unless a test failed, and the reason for it.
pub fn verdict(received: &Received) -> (Status, String) {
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
