//! JUnit XML in its many dialects, jtreg's among them. Totals that the file claims are never believed.

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;

use super::cases::{Found, clean_name, milliseconds};
use super::stream::Piece;
use super::xml::{Event, Scanner, Tag, unescape};
use super::{Case, MAX_DEPTH, MAX_LINE_BYTES, Reader, Report, jtreg};

/// Enough of a line to tell whether a document begins there.
const OPENING_BYTES: usize = 16;

pub(super) struct Junit {
    /// Present within a document. Other output may lie before, between and after documents.
    scanner: Option<Scanner>,
    /// The start of this line while it could yet open a document, and its offset.
    opening: Option<(String, u64)>,
    document: Document,
}

struct Document {
    found: Found,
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
}

struct OpenCase {
    case: Case,
    depth: usize,
    failed: bool,
    retried: bool,
    /// The `type` of its `skipped`.
    skipped: Option<String>,
    /// The text of the child that is open, if that child explains the outcome.
    text: Option<String>,
}

impl OpenCase {
    fn close(self, end: u64) -> Case {
        let outcome = match (self.skipped.as_deref(), self.failed) {
            (Some("todo"), true) | (Some("pytest.xfail"), false) => Outcome::XFail,
            (Some("todo"), false) => Outcome::XPass,
            (_, true) if self.case.outcome == Outcome::Timeout => Outcome::Timeout,
            (_, true) => Outcome::Fail,
            (Some(_), false) => Outcome::Skip,
            (None, false) if self.retried => Outcome::Flaky,
            (None, false) => self.case.outcome,
        };
        Case { outcome, span: self.case.span.start..end, ..self.case }
    }
}

impl Document {
    /// Whether the document goes on.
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
            Event::Open(_) if self.open.len() >= MAX_DEPTH => self.found.refuse_depth(line),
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
            self.found.spoil(format!("line {line}: the XML is not well-formed within `<{}>`", element.tag));
        }
        self.abandon(0);
        false
    }

    /// Gives up on the open elements, but keeps a failure that was already stated.
    fn abandon(&mut self, end: u64) {
        self.open.clear();
        if let Some(case) = self.case.take().filter(|case| case.failed) {
            let end = end.max(case.case.span.end);
            self.found.push(case.close(end));
        }
    }

    fn open(&mut self, tag: &Tag) {
        self.found.recognise(self.from);
        let mut suite = String::new();
        match (tag.name, &mut self.case) {
            ("testsuite", _) => (suite, self.status) = (clean_name(&tag.get("name")), None),
            ("property", None) if tag.get("name") == "execStatus" => {
                self.status = jtreg::status(&tag.get("value")).map(|(outcome, why)| (outcome, why.to_owned()));
            }
            ("testcase", _) => {
                if let Some(outer) = self.case.take() {
                    self.found.push(outer.close(tag.span.start));
                }
                self.case = Some(self.begin_case(tag));
            }
            (child @ ("failure" | "error" | "skipped" | "flakyFailure" | "flakyError"), Some(case)) => {
                match child {
                    "skipped" => case.skipped = Some(tag.get("type")),
                    "failure" | "error" => case.failed = true,
                    _ => case.retried = true,
                }
                case.case.explain(&tag.get("message"));
                case.text = Some(String::new());
            }
            ("failure" | "error", None) => {
                let name = self.open.last().map_or("", |element| &element.suite);
                self.found
                    .push_failed_group(Case::new(name, Outcome::Fail, tag.span.clone()).because(&tag.get("message")));
            }
            _ => {}
        }
        self.open.push(Element { tag: clean_name(tag.name), suite });
    }

    fn begin_case(&self, tag: &Tag) -> OpenCase {
        let (class, name) = (tag.get("classname"), tag.get("name"));
        let (status, result) = (tag.get("status").to_lowercase(), tag.get("result").to_lowercase());
        let not_run = matches!(&*status, "notrun" | "disabled") || matches!(&*result, "skipped" | "suppressed");
        let case = match &self.status {
            Some((outcome, why)) => Case::new(&class, *outcome, tag.span.clone()).because(why),
            None => Case::new(
                &self.name(&class, &name),
                if not_run { Outcome::Skip } else { Outcome::Pass },
                tag.span.clone(),
            ),
        };
        let duration_ms = tag.get("time").trim().parse::<f64>().ok().and_then(|seconds| milliseconds(seconds * 1000.0));
        let case = Case { duration_ms, ..case };
        OpenCase { case, depth: self.open.len(), failed: false, retried: false, skipped: None, text: None }
    }

    /// `suite/class.name`, without the parts that repeat another.
    fn name(&self, class: &str, name: &str) -> String {
        // CTest repeats the name as the class, and names its one suite after the machine.
        let suites = self.open.iter().skip(usize::from(class == name)).map(|element| element.suite.as_str());
        let own = if class.is_empty() || class == name { name.to_owned() } else { format!("{class}.{name}") };
        suites.filter(|suite| !class.starts_with(suite)).chain([own.as_str()]).collect::<Vec<_>>().join("/")
    }

    fn close(&mut self, tag: &Tag) {
        self.open.pop();
        if let Some(case) = self.case.take_if(|case| case.depth == self.open.len()) {
            self.found.push(case.close(tag.span.end));
        } else if let Some(case) = &mut self.case
            && let Some(text) = case.text.take_if(|_| case.depth + 1 == self.open.len())
        {
            let text = unescape(&text);
            // Many writers repeat the message at the head of the text.
            case.case.explain(text.trim_start().strip_prefix(&case.case.detail).unwrap_or(&text));
        }
    }
}

impl Junit {
    pub fn new() -> Self {
        let document =
            Document { found: Found::new(ReportFormat::Junit), open: Vec::new(), case: None, status: None, from: 0 };
        Self { scanner: None, opening: Some((String::new(), 0)), document }
    }

    fn scan(&mut self, piece: &Piece, at: usize) {
        let Some(scanner) = &mut self.scanner else { return };
        let mut goes_on = true;
        scanner.read(piece, at, |event| {
            goes_on = self.document.event(event, piece.line);
            goes_on
        });
        if !goes_on {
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
            (self.scanner, self.document.from) = (Some(Scanner::default()), from);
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
            _ if self.document.found.is_refused() => {}
            Some(_) => self.scan(piece, 0),
            None => self.seek(piece),
        }
        if self.scanner.is_none() && piece.text.ends_with(['\n', '\r']) {
            self.opening = Some((String::new(), 0));
        }
    }

    fn found(&self) -> &Found {
        &self.document.found
    }

    fn finish(self: Box<Self>, end: u64) -> Report {
        let mut document = self.document;
        if let Some(element) = document.open.last() {
            document.found.spoil(format!("the XML is cut off within `<{}>`", element.tag));
        } else if self.scanner.is_some_and(|scanner| scanner.is_within_markup()) {
            document.found.spoil("the XML is cut off within a tag");
        }
        document.abandon(end);
        document.found.finish()
    }
}
