//! The output of V8's `run-tests.py --json-test-results`, which lists only unexpected results.
//!
//! To bound memory, a scanner extracts one result at a time and shortens its strings. serde then parses that result.

use std::collections::HashMap;
use std::ops::Range;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use serde::de::{IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer};

use super::builder::{ReportBuilder, clean_name, milliseconds};
use super::limits::{MAX_DEPTH, MAX_LINE_BYTES};
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Piece;

/// The most JSON that is buffered for one result, or for an invocation without its results.
const MAX_HELD_BYTES: usize = 16 << 20;
/// The default of `--exit-after-n-failures`. The file does not say that the runner stopped there.
const FAILURES_TO_STOP: usize = 100;
const OWN_KEYS: [&str; 3] = ["\"slowest_tests\":", "\"test_total\":", "\"duration_mean\":"];

#[derive(Deserialize)]
struct Invocation {
    #[serde(rename = "results")]
    _results: Vec<IgnoredAny>,
    test_total: Option<usize>,
    #[serde(default)]
    slowest_tests: Vec<IgnoredAny>,
}

#[derive(Deserialize)]
struct Run {
    name: Lossy,
    result: String,
    expected: Vec<String>,
    variant: Option<String>,
    run: Option<u64>,
    duration: Option<f64>,
    stdout: Option<Lossy>,
    stderr: Option<Lossy>,
}

/// A string that may hold half a surrogate pair, as Python writes for bytes that are not UTF-8.
struct Lossy(String);

impl<'de> Deserialize<'de> for Lossy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl Visitor<'_> for Bytes {
            type Value = Lossy;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Lossy, E> {
                Ok(Lossy(String::from_utf8_lossy(bytes).into_owned()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

impl Run {
    fn case(&self, span: Range<u64>) -> Case {
        let outcome = match (&*self.result, self.expected.contains(&self.result)) {
            ("PASS", true) if self.run > Some(1) => Outcome::Flaky,
            ("PASS", true) => Outcome::Pass,
            ("PASS", false) => Outcome::XPass,
            (_, true) => Outcome::XFail,
            ("CRASH", false) => Outcome::Crash,
            ("TIMEOUT", false) => Outcome::Timeout,
            (_, false) => Outcome::Fail,
        };
        let mut case = Case::new(&self.name.0, outcome, span);
        [&self.stderr, &self.stdout].into_iter().flatten().for_each(|output| case.add_detail(&output.0));
        let duration_ms = self.duration.and_then(|seconds| milliseconds(seconds * 1000.0));
        Case { variant: clean_name(self.variant.as_deref().unwrap_or_default()), duration_ms, ..case }
    }
}

/// A JSON value that is being read.
#[derive(Default)]
struct Value {
    from: u64,
    depth: usize,
    /// The depth outside each invocation: 1 if they are in an array, as until V8 8.0, and otherwise 0.
    outer: usize,
    /// The invocation so far, without blanks and without its results.
    invocation: String,
    in_results: bool,
    result: String,
    result_from: u64,
    string: Option<OpenString>,
    runs: usize,
    /// The case and the latest run number of each name and variant.
    tests: HashMap<(String, String), (usize, Option<u64>)>,
}

#[derive(Default)]
struct OpenString {
    kept: usize,
    after_backslash: bool,
    /// How many digits of a `\u` escape are still to come. The string must not be cut among them.
    digits: u8,
    is_cut: bool,
}

impl Value {
    fn held(&mut self) -> &mut String {
        if self.in_results { &mut self.result } else { &mut self.invocation }
    }

    /// Reads part of a string, and returns the number of bytes read. `None` if a line break interrupts the string.
    fn read_string(&mut self, mut string: OpenString, c: char, rest: &str) -> Option<usize> {
        let escaped = std::mem::take(&mut string.after_backslash);
        if matches!(c, '\n' | '\r') {
            return None;
        } else if c == '"' && !escaped {
            self.held().push(c);
            return Some(1);
        }
        string.is_cut |= string.kept >= MAX_LINE_BYTES && !escaped && string.digits == 0;
        string.digits = if escaped && c == 'u' { 4 } else { string.digits.saturating_sub(1) };
        string.after_backslash = c == '\\' && !escaped;
        let mut length = c.len_utf8();
        if !string.is_cut {
            string.kept += length;
            self.held().push(c);
        } else if !string.after_backslash {
            length += memchr::memchr3(b'"', b'\\', b'\n', &rest.as_bytes()[length..]).unwrap_or(0);
        }
        self.string = Some(string);
        Some(length)
    }
}

pub(super) struct V8Json {
    builder: ReportBuilder,
    value: Option<Value>,
    at_line_start: bool,
    ran_tests: bool,
}

impl V8Json {
    pub fn new() -> Self {
        Self { builder: ReportBuilder::new(ReportFormat::V8Json), value: None, at_line_start: true, ran_tests: false }
    }

    /// Reads one character outside a string.
    fn symbol(&mut self, value: &mut Value, c: char, span: Range<u64>, line: u64) -> Result<(), String> {
        let level = value.depth.saturating_sub(value.outer);
        match c {
            '[' if value.depth == 0 => (value.outer, value.depth) = (1, 1),
            ']' if level == 0 => value.depth = 0,
            ',' if level == 0 || (level == 2 && value.in_results) => {}
            _ if level == 0 && c != '{' => return Err("expected an object".to_owned()),
            _ if level == 2 && value.in_results && !matches!(c, '{' | ']') => {
                return Err("expected a result".to_owned());
            }
            '{' | '[' if value.depth >= MAX_DEPTH => self.builder.refuse_depth(line),
            '{' | '[' => {
                let opens_results = level == 1 && c == '[' && value.invocation.ends_with("\"results\":");
                value.held().push(c);
                value.in_results |= opens_results;
                value.depth += 1;
                if level == 2 {
                    value.result_from = span.start;
                }
            }
            '}' | ']' => {
                value.in_results &= level > 2;
                value.held().push(c);
                value.depth -= 1;
                match level {
                    3 if value.in_results => self.result(value, span.end)?,
                    1 => self.invocation(value)?,
                    _ => {}
                }
            }
            // Punctuation, numbers, and the letters of `true`, `false` and `null`.
            _ if c.is_ascii_digit() || "\":,+-.Eaeflnrstu".contains(c) => {
                value.held().push(c);
                value.string = (c == '"').then(OpenString::default);
                if c == ':' && level == 1 && OWN_KEYS.iter().any(|key| value.invocation.ends_with(key)) {
                    self.builder.recognise(value.from);
                }
            }
            _ => return Err(format!("unexpected `{c}`")),
        }
        if value.held().len() > MAX_HELD_BYTES {
            self.builder.refuse(format!("line {line}: one JSON object exceeds {} MiB", MAX_HELD_BYTES >> 20));
        }
        Ok(())
    }

    fn result(&mut self, value: &mut Value, end: u64) -> Result<(), String> {
        let run: Run = read(&std::mem::take(&mut value.result))?;
        self.builder.recognise(value.from);
        value.runs += 1;
        let case = run.case(value.result_from..end);
        let key = (case.name.clone(), case.variant.clone());
        // If the run number goes back down, the test is being run under other flags, which is a new case.
        match value.tests.get_mut(&key).filter(|(_, number)| run.run >= *number) {
            // A rerun's result replaces the earlier one. Another first run, under other flags, replaces it only if it
            // is worse.
            Some((index, number)) => self.builder.edit(*index, |known| {
                if run.run > *number && case.outcome == Outcome::Flaky {
                    known.outcome = Outcome::Flaky;
                } else if run.run > *number || case.outcome.severity() > known.outcome.severity() {
                    *known = case;
                }
                *number = run.run;
            }),
            None => value.tests.extend(self.builder.push(case).map(|index| (key, (index, run.run)))),
        }
        Ok(())
    }

    fn invocation(&mut self, value: &mut Value) -> Result<(), String> {
        let invocation: Invocation = read(&std::mem::take(&mut value.invocation))?;
        let runs = std::mem::take(&mut value.runs);
        if let Some(total) = invocation.test_total {
            self.builder.count_passes(total.saturating_sub(runs));
            if value.tests.len() == FAILURES_TO_STOP {
                self.builder.mark_incomplete(format!(
                    "the runner stops after {FAILURES_TO_STOP} failures; give it `--exit-after-n-failures=0`"
                ));
            }
        }
        self.ran_tests |= !invocation.slowest_tests.is_empty();
        value.tests.clear();
        Ok(())
    }

    /// Stops reading a value. This makes the report incomplete only if the value was V8's, and not other JSON or a log
    /// line.
    fn give_up(&mut self, value: &Value, cause: String) {
        let is_report = value.runs > 0 || OWN_KEYS.iter().any(|key| value.invocation.contains(key));
        if is_report || self.builder.signature() == Some(value.from) {
            self.builder.mark_incomplete(cause);
        }
    }
}

/// Parses JSON. An error's position is dropped, since it refers to the shortened text.
fn read<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json)
        .map_err(|error| error.to_string().split(" at line ").next().unwrap_or_default().to_owned())
}

impl Reader for V8Json {
    fn piece(&mut self, piece: &Piece) {
        let mut at = 0;
        if self.value.is_none() && self.at_line_start {
            let text = piece.text.trim_start_matches([' ', '\t']);
            at = piece.text.len() - text.len();
            self.at_line_start = text.is_empty();
            self.value = text.starts_with(['{', '[']).then(|| Value { from: piece.offset_of(at), ..Value::default() });
        }
        self.at_line_start |= piece.text.ends_with(['\n', '\r']);
        let Some(mut value) = self.value.take() else { return };
        self.at_line_start = piece.text.ends_with(['\n', '\r']);
        while let Some(c) = piece.text[at..].chars().next() {
            let read = match value.string.take() {
                Some(string) => {
                    value.read_string(string, c, &piece.text[at..]).ok_or_else(|| "a string is not closed".to_owned())
                }
                None if c.is_ascii_whitespace() => Ok(1),
                None => {
                    let span = if matches!(c, '{' | '}') { piece.offset_of(at)..piece.offset_of(at + 1) } else { 0..0 };
                    self.symbol(&mut value, c, span, piece.line).map(|()| 1)
                }
            };
            match read {
                Ok(_) if value.depth == 0 || self.builder.is_refused() => return,
                Ok(length) => at += length,
                Err(cause) => {
                    return self.give_up(&value, format!("line {}: the JSON is not valid: {cause}", piece.line));
                }
            }
        }
        self.value = Some(value);
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        if let Some(value) = self.value.take() {
            self.give_up(&value, "the JSON is cut off".to_owned());
        }
        let report = if self.ran_tests { self.builder.finish_allowing_empty() } else { self.builder.finish() };
        Report { failures_only: true, ..report }
    }
}
