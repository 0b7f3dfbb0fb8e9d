//! The lines of V8's `run-tests.py --progress=verbose`, in the wording of 2016 and of today.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::builder::{ReportBuilder, clean_name};
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

/// Limits the search for a test's variant. No real test has this many.
const MAX_VARIANTS: usize = 1000;

pub(super) struct V8Verbose {
    builder: ReportBuilder,
    /// By name, the failures whose output has not been seen yet. Output blocks come after all the results, in the same
    /// order.
    failures: HashMap<String, VecDeque<usize>>,
    /// The failure whose block is being read.
    explaining: Option<usize>,
    summarised: bool,
}

impl V8Verbose {
    pub fn new() -> Self {
        Self {
            builder: ReportBuilder::new(ReportFormat::V8Verbose),
            failures: HashMap::new(),
            explaining: None,
            summarised: false,
        }
    }

    fn result(&mut self, name: &str, variant: &str, attempts: &str, line: &Line) {
        let last = attempts.rsplit(' ').next().unwrap_or_default();
        let outcome = match last {
            "pass" | "PASS" if attempts.split(' ').all(|attempt| attempt == last) => Outcome::Pass,
            "pass" | "PASS" => Outcome::Flaky,
            "CRASH" => Outcome::Crash,
            "TIMEOUT" => Outcome::Timeout,
            _ => Outcome::Fail,
        };
        let case = Case { variant: clean_name(variant), ..Case::new(name, outcome, line.span.clone()) };
        let name = case.name.clone();
        self.builder.recognise(line.span.start);
        if let Some(index) = self.builder.push(case).filter(|_| outcome != Outcome::Pass) {
            self.failures.entry(name).or_default().push_back(index);
        }
        self.summarised = false;
        self.explaining = None;
    }

    /// Reads `=== NAME ===`, `=== NAME VARIANT ===` or the closing `=== 3 tests failed`.
    fn heading(&mut self, text: &str, line: &Line) {
        let count = text.split_once(' ').filter(|(_, rest)| rest.starts_with("tests failed"));
        let count = count.and_then(|(number, _)| number.parse::<usize>().ok());
        if count.is_some() || text == "All tests succeeded" {
            let named = self.builder.cases().iter().filter(|case| case.outcome != Outcome::Pass).count();
            if count.is_some_and(|count| count > named) {
                self.builder.mark_incomplete(format!("line {}: {text}, but the report names {named}", line.number));
            }
            self.failures.clear();
            self.summarised = true;
            self.explaining = None;
        } else if text.ends_with("===") {
            let mut title = text.trim_end_matches('=').split(' ');
            let name = title.next().unwrap_or_default();
            let variant = title.next().unwrap_or_default();
            self.explaining = self.failures.get_mut(name).and_then(|waiting| {
                let is_named = |index: &usize| !variant.is_empty() && self.builder.cases()[*index].variant == variant;
                waiting.remove(waiting.iter().take(MAX_VARIANTS).position(is_named).unwrap_or(0))
            });
            if let Some(index) = self.explaining {
                self.builder.edit(index, |case| case.span = line.span.clone());
            }
        }
    }

    /// Reads one of the runner's `>>>` lines. The final ones say how many tests it found and how many it ran.
    fn remark(&mut self, text: &str, line: &Line) {
        let produced = text.split_once(" base tests produced ").and_then(|(_, rest)| rest.split(' ').next());
        let count = produced.or(text.strip_suffix(" tests ran")).and_then(|count| count.parse::<usize>().ok());
        let named = self.builder.cases().len();
        if text.starts_with("Too many failures") {
            self.builder.mark_incomplete(format!("line {}: the runner stopped after too many failures", line.number));
        } else if let Some(count) = count.filter(|count| *count > named) {
            self.builder.mark_incomplete(format!(
                "line {}: the runner had {count} tests, but the report names {named}",
                line.number
            ));
        }
    }
}

impl Reader for V8Verbose {
    fn line(&mut self, line: &Line) {
        static RESULT: LazyLock<Regex> = LazyLock::new(|| {
            let attempts = "(?:pass|PASS|FAIL|CRASH|TIMEOUT)";
            let test = r"(?:Done running ([^ ]+)|^([^ /]+/[^ ]+))(?: ([a-z0-9_]+))?";
            Regex::new(&format!("{test}: ({attempts}(?: {attempts})*)$")).expect("a valid pattern")
        });

        if let Some(parts) = RESULT.is_match(line.text).then(|| RESULT.captures(line.text)).flatten()
            && let Some(name) = parts.get(1).or(parts.get(3).and(parts.get(2)))
        {
            self.result(name.as_str(), parts.get(3).map_or("", |variant| variant.as_str()), &parts[4], line);
        } else if let Some(heading) = line.text.strip_prefix("===") {
            self.heading(heading.trim_start(), line);
        } else if let Some(remark) = line.text.strip_prefix(">>> ") {
            self.remark(remark, line);
        } else if line.text.ends_with(", early abort...") {
            self.builder.mark_incomplete(format!("line {}: the runner was interrupted", line.number));
        } else if let Some(index) = self.explaining {
            self.builder.edit(index, |case| {
                case.span.end = line.span.end;
                match line.text {
                    "--- TIMEOUT ---" if case.outcome == Outcome::Fail => case.outcome = Outcome::Timeout,
                    text if text.starts_with("Command: ") || text.starts_with("--- std") => {}
                    text => case.add_detail(text),
                }
            });
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if !self.summarised {
            self.builder.mark_incomplete(
                "the runner's closing line (`=== All tests succeeded` or `=== N tests failed`) is missing",
            );
        }
        self.builder.finish()
    }
}
