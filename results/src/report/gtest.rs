//! GoogleTest's console output, which is all that a program leaves when it crashes.

use std::collections::HashMap;
use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::builder::ReportBuilder;
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

/// It may follow a test's unfinished line.
static TAGGED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[(?:\s+(RUN|OK|FAILED|SKIPPED|DISABLED|PASSED)\s+|(={10}|-{10}))\]\s(.*)").expect("a valid pattern")
});
/// The first line of a failed assertion, or of the reason for a skip.
static CAUSE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?::[0-9]+|unknown file): (?:Failure|Skipped)$").expect("a valid pattern"));

/// Programs may follow each other or run at once, so tests are matched by name and the counts are added up.
pub(super) struct Gtest {
    builder: ReportBuilder,
    /// The cases of the tests that have begun and not ended, by name. Each is a crash until it does.
    open: HashMap<String, Vec<usize>>,
    /// The one that began last, if no program has begun since.
    current: Option<usize>,
    /// What was printed since the last tagged line, from the first failure on if there is one.
    printed: Case,
    has_cause: bool,
    /// The latest failure outside any test.
    stray_failure: String,
    /// A summary has said that the run failed, and has counted no failed test.
    has_failed_outside: bool,
    /// Programs that have announced their tests, and not yet counted their passes.
    unfinished: usize,
    /// Whether the latest program did. With `--gtest_brief` it does not.
    is_announced: bool,
    /// Tests that the summaries count, and that have a verdict.
    counted: usize,
    ended: usize,
    /// How many lines of a summary's list are still to come.
    to_list: usize,
    failures_only: bool,
}

fn leading_number(text: &str) -> Option<usize> {
    text.split_once(" test")?.0.parse().ok()
}

impl Gtest {
    pub fn new() -> Self {
        Self {
            builder: ReportBuilder::new(ReportFormat::Gtest),
            open: HashMap::new(),
            current: None,
            printed: Case::new("", Outcome::Fail, 0..0),
            has_cause: false,
            stray_failure: String::new(),
            has_failed_outside: false,
            unfinished: 0,
            is_announced: false,
            counted: 0,
            ended: 0,
            to_list: 0,
            failures_only: false,
        }
    }

    fn print(&mut self, text: &str) {
        if !self.has_cause && CAUSE.is_match(text) {
            self.has_cause = text.ends_with("Failure");
            self.printed.detail.clear();
        }
        self.printed.add_detail(text);
    }

    /// Gives what was printed to the test that is running, if there is one.
    fn leave_current(&mut self, end: u64) {
        let detail = std::mem::take(&mut self.printed.detail);
        match self.current.take() {
            Some(index) => self.builder.edit(index, |case| (case.detail, case.span.end) = (detail, end)),
            None if self.has_cause => self.stray_failure = detail,
            None => {}
        }
    }

    /// Reads `Suite.Test, where GetParam() = 3 (12 ms)`.
    fn verdict(&mut self, outcome: Outcome, text: &str, line: &Line) {
        let timed = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once(" ("));
        let name = text.split([' ', ',']).next().unwrap_or_default();
        let mut ended = Case::new(name, outcome, self.printed.span.start..line.span.end);
        ended.duration_ms = timed.and_then(|(_, time)| time.parse().ok());
        let index = self.open.get_mut(&ended.name).and_then(Vec::pop);
        if self.open.get(&ended.name).is_some_and(Vec::is_empty) {
            self.open.remove(&ended.name);
        }
        // Only `--gtest_brief` names a test that has not begun.
        if index.is_none() && (self.unfinished > 0 || self.current.is_some() || outcome != Outcome::Fail) {
            return self.print(line.text);
        }
        if outcome != Outcome::Pass {
            ended.detail = std::mem::take(&mut self.printed.detail);
        }
        self.current.take_if(|current| Some(*current) == index);
        match index {
            Some(index) => {
                self.ended += 1;
                self.builder.edit(index, |case| *case = Case { span: case.span.start..line.span.end, ..ended });
            }
            None => _ = self.builder.push(ended),
        }
        self.start_afresh(line);
    }

    fn start_afresh(&mut self, line: &Line) {
        self.printed = Case::new("", Outcome::Fail, line.span.end..line.span.end);
        self.has_cause = false;
    }

    fn fail_group(&mut self, name: &str, place: &str) {
        let group = Case::new(name, Outcome::Fail, self.printed.span.clone());
        self.builder.push_failed_group(group.with_detail(place).with_detail(&self.stray_failure));
    }

    fn tagged(&mut self, tag: &str, text: &str, line: &Line) {
        let count = leading_number(text);
        match (tag, count) {
            ("FAILED" | "SKIPPED", None) if self.to_list > 0 => self.to_list -= 1,
            ("FAILED" | "SKIPPED", Some(count)) => {
                self.to_list = if text.ends_with("listed below:") { count } else { 0 };
                self.has_failed_outside |= tag == "FAILED" && count == 0;
            }
            ("FAILED", None) => match text.split_once(": SetUpTestSuite") {
                Some((suite, _)) => self.fail_group(suite, "SetUpTestSuite or TearDownTestSuite failed"),
                None => return self.verdict(Outcome::Fail, text, line),
            },
            ("OK", _) => return self.verdict(Outcome::Pass, text, line),
            ("SKIPPED", None) => return self.verdict(Outcome::Skip, text, line),
            ("DISABLED", _) => {
                self.builder.push(Case::new(text, Outcome::Skip, line.span.clone()).with_detail("disabled"));
            }
            ("RUN", _) => {
                self.leave_current(line.span.start);
                let case = Case::new(text, Outcome::Crash, line.span.clone());
                let name = case.name.clone();
                self.current = self.builder.push(case);
                self.open.entry(name).or_default().extend(self.current);
            }
            ("PASSED", Some(count)) if !self.is_announced => {
                self.failures_only = true;
                self.builder.count_passes(count);
            }
            ("PASSED", _) => self.unfinished = self.unfinished.saturating_sub(1),
            ("==========", None) if text.starts_with("Running ") => {
                self.leave_current(line.span.start);
                self.unfinished += 1;
                self.is_announced = true;
                self.to_list = 0;
            }
            ("==========", Some(count)) => {
                self.leave_current(line.span.start);
                self.is_announced = self.unfinished > 0;
                self.counted = self.counted.saturating_add(if self.is_announced { count } else { 0 });
                if !self.is_announced && self.ended > self.counted {
                    self.builder.mark_incomplete("the output lacks its start; give the whole of it");
                }
            }
            _ => self.leave_current(line.span.start),
        }
        self.start_afresh(line);
    }
}

impl Reader for Gtest {
    fn line(&mut self, line: &Line) {
        match line.text.contains(']').then(|| TAGGED.captures(line.text)).flatten() {
            Some(found) => {
                let (tagged, [tag, text]) = found.extract();
                let before = &line.text[..line.text.len() - tagged.len()];
                if before.is_empty() && matches!(tag, "RUN" | "==========") {
                    self.builder.recognise(line.span.start);
                }
                self.print(before);
                // Other programs print such tags too, as a system does while it boots.
                if self.builder.signature().is_some() || tag != "FAILED" || self.has_cause {
                    self.tagged(tag, text, line);
                }
            }
            None if self.current.is_some() || self.has_cause || CAUSE.is_match(line.text) => self.print(line.text),
            None => {}
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, end: u64) -> Report {
        if let Some(case) = self.current.map(|index| self.builder.cases()[index].clone()) {
            self.builder.set_running(&case.name, case.span.start);
        }
        self.leave_current(end);
        // With `--gtest_brief`, no summary tells of such a failure.
        let has_failed_outside = self.has_failed_outside || self.failures_only && !self.stray_failure.is_empty();
        if has_failed_outside && self.builder.failed_groups() == 0 {
            self.fail_group("", "the program failed outside its tests");
        }
        let (counted, ended) = (self.counted, self.ended);
        if !self.open.is_empty() {
            self.builder.mark_incomplete("a test program ended in the middle of a test");
        } else if self.unfinished > 0 || !self.is_announced && !self.failures_only {
            self.builder.mark_incomplete("a test program stops before its `[  PASSED  ]` line");
        } else if counted > ended {
            self.builder.mark_incomplete(format!("the summary counts {counted} tests, but the report names {ended}"));
        }
        Report { failures_only: self.failures_only, ..self.builder.finish() }
    }
}
