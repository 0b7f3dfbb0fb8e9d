//! jtreg's `summary.txt`: a test and its status on each line.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::cases::Found;
use super::stream::Line;
use super::{Case, Reader, Report};

pub(super) struct JtregSummary {
    found: Found,
    /// The line of the last test, if that has no status.
    stray: Option<u64>,
}

impl JtregSummary {
    pub fn new() -> Self {
        Self { found: Found::new(ReportFormat::JtregSummary), stray: None }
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
        let (name, rest) = line.text.trim_start().split_once([' ', '\t']).unwrap_or((line.text, ""));
        let is_test = is_test_file(name);
        match status(rest.trim_start()) {
            Some((outcome, reason)) if is_test || (name.contains('.') && !name.ends_with([':', '.'])) => {
                if is_test {
                    self.found.recognise(line.span.start);
                }
                self.found.push(Case::new(name, outcome, line.span.clone()).because(reason));
                self.stray = None;
            }
            _ if is_test => self.stray = Some(line.number),
            _ => {}
        }
    }

    fn found(&self) -> &Found {
        &self.found
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if let Some(line) = self.stray {
            self.found.spoil(format!("line {line}: the summary stops before this test's status"));
        }
        self.found.finish()
    }
}
