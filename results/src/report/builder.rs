//! Collects the cases that a reader finds, and enforces the limits.

use std::cmp::Reverse;
use std::ops::Range;

use portbot_model::Outcome;
use portbot_model::api::{MAX_DETAIL_CHARS, MAX_NAME_CHARS};
use portbot_model::config::ReportFormat;
use portbot_model::text::{one_line, printable, truncate};

use super::limits::{MAX_CASES, MAX_DEPTH, MAX_KEPT_BYTES};
use super::output::{Case, Report};
use super::stream::without_escapes;

impl Case {
    pub(super) fn new(name: &str, outcome: Outcome, span: Range<u64>) -> Self {
        Self { name: clean_name(name), variant: String::new(), outcome, detail: String::new(), duration_ms: None, span }
    }

    /// Adds a line to the detail while there is room.
    pub(super) fn add_detail(&mut self, text: &str) {
        let text = without_escapes(text);
        let text = text.trim();
        if text.is_empty() || self.detail.chars().nth(MAX_DETAIL_CHARS - 1).is_some() {
            return;
        }
        let separator = if self.detail.is_empty() { "" } else { "\n" };
        let detail = format!("{}{separator}{}", self.detail, printable(&truncate(text, MAX_DETAIL_CHARS)));
        self.detail = truncate(&detail, MAX_DETAIL_CHARS).into_owned();
    }

    pub(super) fn with_detail(mut self, text: &str) -> Self {
        self.add_detail(text);
        self
    }

    fn bytes(&self) -> usize {
        self.name.len() + self.variant.len() + self.detail.len()
    }
}

pub(super) fn clean_name(name: &str) -> String {
    one_line(&truncate(without_escapes(name).trim(), MAX_NAME_CHARS))
}

pub(super) fn milliseconds(value: f64) -> Option<u32> {
    (value.is_finite() && value >= 0.0).then(|| value.round() as u32)
}

/// The evidence that the input is in a reader's format. Stronger evidence sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// Text that only this format has, at this offset. The earliest wins, since a report can quote output in another
    /// format.
    Signature(u64),
    /// Lines that look like results, and how many.
    Results(Reverse<usize>),
}

pub(super) struct ReportBuilder {
    report: Report,
    bytes: usize,
    signature: Option<u64>,
    hinted: bool,
}

impl ReportBuilder {
    pub fn new(format: ReportFormat) -> Self {
        Self { report: Report::empty(format), bytes: 0, signature: None, hinted: false }
    }

    pub fn format(&self) -> ReportFormat {
        self.report.format
    }

    pub fn cases(&self) -> &[Case] {
        &self.report.cases
    }

    /// Records a signature at `offset`: text that only this format has.
    pub fn recognise(&mut self, offset: u64) {
        self.signature.get_or_insert(offset);
    }

    pub fn signature(&self) -> Option<u64> {
        self.signature
    }

    /// Records weak evidence for this format, which any log could contain.
    pub fn hint(&mut self) {
        self.hinted = true;
    }

    pub fn evidence(&self) -> Option<Evidence> {
        let results =
            (self.hinted || !self.cases().is_empty()).then_some(Evidence::Results(Reverse(self.cases().len())));
        self.signature.map(Evidence::Signature).or(results)
    }

    /// Returns the case's index, unless the report is refused.
    pub fn push(&mut self, case: Case) -> Option<usize> {
        self.check_limits(1, case.bytes()).then(|| {
            self.report.cases.push(case);
            self.report.cases.len() - 1
        })
    }

    pub fn push_failed_group(&mut self, group: Case) {
        if self.check_limits(1, group.bytes()) {
            self.report.failed_groups.push(group);
        }
    }

    pub fn count_passes(&mut self, count: usize) {
        self.report.is_counted = true;
        if self.check_limits(count, 0) {
            self.report.unnamed_passes += count;
        }
    }

    pub fn failed_groups(&self) -> usize {
        self.report.failed_groups.len()
    }

    pub fn edit(&mut self, index: usize, change: impl FnOnce(&mut Case)) {
        let case = &mut self.report.cases[index];
        let before = case.bytes();
        change(case);
        let growth = case.bytes().saturating_sub(before);
        self.check_limits(0, growth);
    }

    /// Changes every case and failed group from these indices on.
    pub fn edit_since(&mut self, case: usize, group: usize, mut change: impl FnMut(&mut Case)) {
        let Report { cases, failed_groups, .. } = &mut self.report;
        for case in cases[case..].iter_mut().chain(&mut failed_groups[group..]) {
            if self.bytes <= MAX_KEPT_BYTES {
                let before = case.bytes();
                change(case);
                self.bytes += case.bytes().saturating_sub(before);
            }
        }
        self.check_limits(0, 0);
    }

    fn check_limits(&mut self, cases: usize, bytes: usize) -> bool {
        self.bytes += bytes;
        let held = self.report.cases.len() + self.report.failed_groups.len() + self.report.unnamed_passes;
        if held.saturating_add(cases) > MAX_CASES {
            self.refuse(format!("the report has more than {MAX_CASES} tests; split the suite"));
        } else if self.bytes > MAX_KEPT_BYTES {
            self.refuse(format!("the report's names and details exceed {} MiB; split the suite", MAX_KEPT_BYTES >> 20));
        }
        !self.report.refused
    }

    /// Marks the report incomplete. Only the first cause is kept.
    pub fn mark_incomplete(&mut self, cause: impl Into<String>) {
        self.report.incomplete.get_or_insert_with(|| clean_name(&cause.into()));
    }

    pub fn refuse(&mut self, cause: String) {
        if !self.report.refused {
            self.report.refused = true;
            self.report.incomplete = Some(cause);
        }
    }

    pub fn refuse_depth(&mut self, line: u64) {
        self.refuse(format!("line {line}: the report nests deeper than {MAX_DEPTH} levels"));
    }

    pub fn is_refused(&self) -> bool {
        self.report.refused
    }

    pub fn set_running(&mut self, name: &str, from: u64) {
        self.report.running = Some(clean_name(name));
        self.report.running_from = from;
    }

    /// The report, which is incomplete if it has no tests.
    pub fn finish(mut self) -> Report {
        if self.report.cases.is_empty() && self.report.unnamed_passes == 0 {
            self.mark_incomplete("the report has no tests");
        }
        self.report
    }

    /// Like [`Self::finish`], for a report that says that it has no tests on purpose.
    pub fn finish_allowing_empty(self) -> Report {
        self.report
    }
}
