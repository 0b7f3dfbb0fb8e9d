//! jtreg's `summary.txt`: a test and its status on each line.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::builder::ReportBuilder;
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

pub(super) struct JtregSummary {
    builder: ReportBuilder,
    /// The line number of the last test, if that line has no status.
    missing_status: Option<u64>,
}

impl JtregSummary {
    pub fn new() -> Self {
        Self { builder: ReportBuilder::new(ReportFormat::JtregSummary), missing_status: None }
    }
}

/// Reads a status such as `Failed. Execution failed`, which jtreg's XML carries too.
pub(super) fn status(text: &str) -> Option<(Outcome, &str)> {
    let (word, reason) = text.split_once('.').filter(|(_, reason)| reason.is_empty() || reason.starts_with(' '))?;
    let reason = reason.trim_start();
    Some(match word {
        "Passed" => reason.strip_prefix("Skipped:").map_or((Outcome::Pass, ""), |why| (Outcome::Skip, why)),
        "Error" if reason.contains("timed out") => (Outcome::Timeout, reason),
        "Failed" | "Error" => (Outcome::Fail, reason),
        "Not run" => (Outcome::Skip, reason),
        _ => return None,
    })
}

fn is_test_file(name: &str) -> bool {
    let file = name.split_once('#').map_or(name, |(file, _id)| file);
    [".java", ".sh", ".html"].iter().any(|ending| file.ends_with(ending))
}

impl Reader for JtregSummary {
    fn line(&mut self, line: &Line) {
        let (name, rest) = line.text.trim_start().split_once(char::is_whitespace).unwrap_or((line.text, ""));
        let is_test = is_test_file(name);
        match status(rest.trim_start()) {
            Some((outcome, reason)) if is_test || (name.contains('.') && !name.ends_with([':', '.'])) => {
                if is_test {
                    self.builder.recognise(line.span.start);
                }
                self.builder.push(Case::new(name, outcome, line.span.clone()).with_detail(reason));
                self.missing_status = None;
            }
            _ if is_test => self.missing_status = Some(line.number),
            _ => {}
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if let Some(line) = self.missing_status {
            self.builder.mark_incomplete(format!("line {line}: the summary stops before this test's status"));
        }
        self.builder.finish()
    }
}
