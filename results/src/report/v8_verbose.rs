//! The lines of V8's `run-tests.py --progress=verbose`, in the wording of 2016 and of today.

use std::collections::HashMap;
use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::cases::{Found, clean_name};
use super::stream::Line;
use super::{Case, Reader, Report};

pub(super) struct V8Verbose {
    found: Found,
    /// The latest failure by `NAME` and by `NAME VARIANT`, for the blocks of output that follow all results.
    failures: HashMap<String, usize>,
    /// The failure whose block is being read.
    explaining: Option<usize>,
    summarised: bool,
}

impl V8Verbose {
    pub fn new() -> Self {
        Self {
            found: Found::new(ReportFormat::V8Verbose),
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
        self.found.recognise(line.span.start);
        if let Some(index) = self.found.push(case).filter(|_| outcome.is_failure()) {
            self.failures.extend([(format!("{name} {variant}"), index), (name, index)]);
        }
        (self.summarised, self.explaining) = (false, None);
    }

    /// Reads `=== NAME ===`, `=== NAME VARIANT ===` or the closing `=== 3 tests failed`.
    fn heading(&mut self, text: &str, line: &Line) {
        let count = text.split_once(' ').filter(|(_, rest)| rest.starts_with("tests failed"));
        let count = count.and_then(|(number, _)| number.parse::<usize>().ok());
        if count.is_some() || text == "All tests succeeded" {
            if count.is_some_and(|count| count > 0) && !self.found.cases().iter().any(|c| c.outcome != Outcome::Pass) {
                self.found.spoil(format!("line {}: {text}, but no failure is named", line.number));
            }
            (self.summarised, self.explaining) = (true, None);
        } else if text.ends_with("===") {
            let title = text.trim_end_matches('=').trim_end();
            let by_name = || self.failures.get(title.split(' ').next()?);
            self.explaining = self.failures.get(title).or_else(by_name).copied();
            if let Some(index) = self.explaining {
                self.found.edit(index, |case| case.span = line.span.clone());
            }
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
        } else if line.text.starts_with(">>> Too many failures") {
            self.found.spoil(format!("line {}: the runner stopped after too many failures", line.number));
        } else if let Some(index) = self.explaining {
            self.found.edit(index, |case| {
                case.span.end = line.span.end;
                match line.text {
                    "--- TIMEOUT ---" => case.outcome = Outcome::Timeout,
                    text if text.starts_with("Command: ") || text.starts_with("--- std") => {}
                    text => case.explain(text),
                }
            });
        }
    }

    fn found(&self) -> &Found {
        &self.found
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if !self.summarised {
            self.found
                .spoil("the runner's closing line (`=== All tests succeeded` or `=== N tests failed`) is missing");
        }
        self.found.finish()
    }
}
