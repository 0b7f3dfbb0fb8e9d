//! JUnit XML in its many dialects, jtreg's among them.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::builder::{ReportBuilder, clean_name, milliseconds};
use super::jtreg;
use super::junit_counts::Counts;
use super::limits::{MAX_DEPTH, MAX_LINE_BYTES};
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Piece;
use super::xml::{Event, Scanner, Tag, unescape};

/// Enough of a line to tell whether a document begins there.
const OPENING_BYTES: usize = 16;

pub(super) struct Junit {
    /// `Some` while inside an XML document. Other output may come before, between and after documents.
    scanner: Option<Scanner>,
    /// The start of the current line and its offset, as long as it could still be the start of a document.
    opening: Option<(String, u64)>,
    document: Document,
}

struct Document {
    builder: ReportBuilder,
    open: Vec<Element>,
    case: Option<OpenCase>,
    /// jtreg's own verdict on the suite's one test.
    status: Option<(Outcome, String)>,
    from: u64,
}

struct Element {
    tag: String,
    /// Empty unless it is a suite.
    suite: String,
    counts: Counts,
}

struct OpenCase {
    case: Case,
    depth: usize,
    failed: bool,
    /// How many of its children tell of a failure, those of reruns among them.
    failures: u64,
    has_error: bool,
    /// The failures that its suite counts, if it says.
    suite_failures: Option<u64>,
    retried: bool,
    /// The `type` of its `skipped`.
    skipped: Option<String>,
    /// The text of the child that is open, if that child explains the outcome.
    text: Option<String>,
}

impl OpenCase {
    fn close(self, end: u64) -> Case {
        let outcome = match (self.skipped.as_deref(), self.failed) {
            (_, true) if matches!(self.case.outcome, Outcome::Crash | Outcome::Timeout) => self.case.outcome,
            (Some("todo"), true) if self.suite_failures.unwrap_or(0) == 0 => Outcome::XFail,
            (Some("pytest.xfail"), false) => Outcome::XFail,
            (Some("todo"), false) => Outcome::XPass,
            (Some(_), true) if self.suite_failures == Some(0) && !self.has_error => Outcome::XFail,
            (_, true) => Outcome::Fail,
            (Some(_), false) => Outcome::Skip,
            (None, false) if self.retried => Outcome::Flaky,
            (None, false) => self.case.outcome,
        };
        Case { outcome, span: self.case.span.start..end, ..self.case }
    }
}

/// Recognises a `failure` that CTest, cargo-nextest or Node.js writes for a crash or a timeout.
fn crash_or_timeout(failure: &Tag) -> Option<Outcome> {
    ["message", "type"].into_iter().find_map(|key| match &*failure.get(key) {
        "Timeout" | "test timeout" | "testTimeoutFailure" => Some(Outcome::Timeout),
        "SEGFAULT" | "ILLEGAL" | "NUMERICAL" | "test abort" => Some(Outcome::Crash),
        _ => None,
    })
}

impl Document {
    /// Handles one XML event, and returns whether the document continues.
    fn event(&mut self, event: Event, line: u64) -> bool {
        match event {
            Event::Text { text, escaped } => {
                if let Some(kept) = self.case.as_mut().and_then(|case| case.text.as_mut()) {
                    let text = &text[..text.floor_char_boundary(MAX_LINE_BYTES.saturating_sub(kept.len()))];
                    kept.push_str(&if escaped { text.to_owned() } else { text.replace('&', "&amp;") });
                }
                return !self.open.is_empty() || text.trim().is_empty();
            }
            Event::Open(tag) if self.open.is_empty() && !tag.name.starts_with("testsuite") => {}
            Event::Open(_) if self.open.len() >= MAX_DEPTH => self.builder.refuse_depth(line),
            Event::Open(tag) => {
                self.open(tag);
                return true;
            }
            Event::Close(tag) if self.open.last().is_some_and(|element| element.tag == clean_name(tag.name)) => {
                self.close(tag);
                return true;
            }
            Event::Close(_) | Event::Malformed => {}
        }
        if let Some(element) = self.open.last() {
            self.builder.mark_incomplete(format!("line {line}: the XML is not well-formed within `<{}>`", element.tag));
        }
        self.abandon(0);
        false
    }

    /// Discards the open elements, but keeps an open case that has already failed.
    fn abandon(&mut self, end: u64) {
        self.open.clear();
        if let Some(case) = self.case.take().filter(|case| case.failed) {
            let end = end.max(case.case.span.end);
            self.builder.push(case.close(end));
        }
    }

    fn open(&mut self, tag: &Tag) {
        self.builder.recognise(self.from);
        let mut suite = String::new();
        let counts = match self.open.last_mut() {
            _ if !tag.name.starts_with("testsuite") => Counts::default(),
            Some(parent) => parent.counts.open_child(tag),
            None => Counts::of(tag),
        };
        match (tag.name, &mut self.case) {
            ("testsuite", _) => {
                suite = clean_name(&tag.get("name"));
                self.status = None;
            }
            ("property", None) if tag.get("name") == "execStatus" => {
                self.status = jtreg::status(&tag.get("value")).map(|(outcome, why)| (outcome, why.to_owned()));
            }
            ("testcase", _) => {
                if let Some(outer) = self.case.take() {
                    self.finish_case(outer, tag.span.start);
                }
                self.case = Some(self.begin_case(tag));
            }
            ("rerunFailure" | "rerunError", Some(case)) => case.failures += 1,
            (child @ ("failure" | "error" | "skipped" | "flakyFailure" | "flakyError"), Some(case)) => {
                match child {
                    "skipped" => case.skipped = Some(tag.get("type")),
                    "failure" | "error" => {
                        case.failed = true;
                        case.has_error |= child == "error";
                        case.case.outcome = crash_or_timeout(tag).unwrap_or(case.case.outcome);
                    }
                    _ => case.retried = true,
                }
                case.failures += u64::from(child != "skipped");
                case.case.add_detail(&tag.get("message"));
                case.text = Some(String::new());
            }
            ("failure" | "error", None) => {
                let name = self.open.last().map_or("", |element| &element.suite);
                self.builder.push_failed_group(
                    Case::new(name, Outcome::Fail, tag.span.clone()).with_detail(&tag.get("message")),
                );
                self.open.iter_mut().for_each(|element| element.counts.add(Outcome::Fail, 1));
            }
            _ => {}
        }
        self.open.push(Element { tag: clean_name(tag.name), suite, counts });
    }

    fn finish_case(&mut self, open: OpenCase, end: u64) {
        let failures = open.failures;
        let case = open.close(end);
        self.open.iter_mut().for_each(|element| element.counts.add(case.outcome, failures));
        self.builder.push(case);
    }

    fn begin_case(&self, tag: &Tag) -> OpenCase {
        let (class, name) = (tag.get("classname"), tag.get("name"));
        let status = tag.get("status").to_lowercase();
        let result = tag.get("result").to_lowercase();
        let not_run = matches!(&*status, "notrun" | "disabled") || matches!(&*result, "skipped" | "suppressed");
        let case = match &self.status {
            Some((outcome, why)) => Case::new(&class, *outcome, tag.span.clone()).with_detail(why),
            None => Case::new(
                &self.name(&class, &name),
                if not_run { Outcome::Skip } else { Outcome::Pass },
                tag.span.clone(),
            ),
        };
        let duration_ms = tag.get("time").trim().parse::<f64>().ok().and_then(|seconds| milliseconds(seconds * 1000.0));
        let case = Case { duration_ms, ..case };
        OpenCase {
            case,
            depth: self.open.len(),
            failed: false,
            failures: 0,
            has_error: false,
            suite_failures: self.open.last().and_then(|suite| suite.counts.declared_failures),
            retried: false,
            skipped: None,
            text: None,
        }
    }

    /// `suite/class.name`, without the parts that repeat another.
    fn name(&self, class: &str, name: &str) -> String {
        // CTest repeats the name as the class, and names its one suite after the machine.
        let suites = self.open.iter().skip(usize::from(class == name)).map(|element| element.suite.as_str());
        let own = if class.is_empty() || class == name { name.to_owned() } else { format!("{class}.{name}") };
        suites.filter(|suite| !class.starts_with(suite)).chain([own.as_str()]).collect::<Vec<_>>().join("/")
    }

    fn close(&mut self, tag: &Tag) {
        if let Some(Element { tag, suite, counts }) = self.open.pop()
            && let Some(shortfall) = counts.shortfall()
        {
            let suite = if suite.is_empty() { format!("<{tag}>") } else { suite };
            self.builder.mark_incomplete(format!("`{suite}` {shortfall}"));
        }
        if let Some(case) = self.case.take_if(|case| case.depth == self.open.len()) {
            self.finish_case(case, tag.span.end);
        } else if let Some(case) = &mut self.case
            && let Some(text) = case.text.take_if(|_| case.depth + 1 == self.open.len())
        {
            let text = unescape(&text);
            // Many writers repeat the message at the head of the text.
            case.case.add_detail(text.trim_start().strip_prefix(&case.case.detail).unwrap_or(&text));
        }
    }
}

impl Junit {
    pub fn new() -> Self {
        let document = Document {
            builder: ReportBuilder::new(ReportFormat::Junit),
            open: Vec::new(),
            case: None,
            status: None,
            from: 0,
        };
        Self { scanner: None, opening: Some((String::new(), 0)), document }
    }

    fn scan(&mut self, piece: &Piece, at: usize) {
        let Some(scanner) = &mut self.scanner else { return };
        let mut continues = true;
        scanner.read(piece, at, |event| {
            continues = self.document.event(event, piece.line);
            continues
        });
        if !continues {
            self.scanner = None;
        }
    }

    /// Starts a scanner if the line begins like a document.
    fn seek(&mut self, piece: &Piece) {
        let Some((mut opening, mut from)) = self.opening.take() else { return };
        let text = if opening.is_empty() { piece.text.trim_start_matches([' ', '\t', '\u{feff}']) } else { piece.text };
        let at = piece.text.len() - text.len();
        if opening.is_empty() {
            from = piece.offset_of(at);
        }
        let held = opening.len();
        opening.push_str(&text[..text.floor_char_boundary(OPENING_BYTES)]);
        let starts = ["<?xml", "<testsuite"];
        if starts.iter().any(|start| opening.starts_with(start)) {
            self.scanner = Some(Scanner::default());
            self.document.from = from;
            self.scan(&Piece { text: &opening[..held], span: from..piece.span.start.max(from), ..*piece }, 0);
            self.scan(piece, at);
        } else if starts.iter().any(|start| start.starts_with(&opening)) {
            self.opening = Some((opening, from));
        }
    }
}

impl Reader for Junit {
    fn piece(&mut self, piece: &Piece) {
        match self.scanner {
            _ if self.document.builder.is_refused() => {}
            Some(_) => self.scan(piece, 0),
            None => self.seek(piece),
        }
        if self.scanner.is_none() && piece.text.ends_with(['\n', '\r']) {
            self.opening = Some((String::new(), 0));
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.document.builder
    }

    fn finish(self: Box<Self>, end: u64) -> Report {
        let mut document = self.document;
        if let Some(element) = document.open.last() {
            document.builder.mark_incomplete(format!("the XML is cut off within `<{}>`", element.tag));
        } else if self.scanner.is_some_and(|scanner| scanner.is_within_markup()) {
            document.builder.mark_incomplete("the XML is cut off within a tag");
        }
        document.abandon(end);
        document.builder.finish()
    }
}
