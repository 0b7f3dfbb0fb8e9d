//! Plays a team's own CI, which uploads its reports.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use portbot_model::api::*;

use crate::harness::{Harness, PROJECT};

/// Targets, but no steps.
pub const OWN_CI: &str = "[targets.x87]\n[targets.ia32]\n[targets.ppc64]\n";

pub fn upload_of(commit: &str, target: &str, reports: &[(&str, &str)]) -> Upload {
    let report = |&(suite, text): &(&str, &str)| UploadedReport {
        label: ReportLabel { suite: Some(suite.into()), ..ReportLabel::default() },
        content: BASE64_STANDARD.encode(text),
    };
    let place = UploadPlace { commit: commit.into(), target: target.into(), ..UploadPlace::default() };
    Upload { place, reports: reports.iter().map(report).collect(), build_error: None }
}

pub fn tap(points: &[&str]) -> String {
    format!("TAP version 13\n{}\n1..{}\n", points.join("\n"), points.len())
}

/// A report of V8's kind, which counts its tests and names only those that failed.
pub fn failures_only(failed: &[&str], total: u32) -> String {
    let runs = failed.iter().map(|name| format!(r#"{{"name": "{name}", "result": "FAIL", "expected": ["PASS"]}}"#));
    format!(r#"{{"results": [{}], "test_total": {total}}}"#, Vec::from_iter(runs).join(", "))
}

impl Harness {
    /// Every regression, open or not, once all results have been analysed.
    pub async fn regressions(&self) -> Vec<Regression> {
        self.step().await;
        let filter = RegressionFilter { all: Some(true), ..RegressionFilter::default() };
        self.client.regressions(PROJECT, &filter, None).await.unwrap()
    }

    pub async fn upload(&self, commit: &str, target: &str, reports: &[(&str, &str)]) -> Job {
        self.client.upload(PROJECT, &upload_of(commit, target, reports)).await.unwrap()
    }
}
