//! Reads what a test suite printed or wrote, as it arrives and in bounded memory.

mod cases;
mod dejagnu;
mod foreign;
mod jtreg;
mod junit;
mod patterns;
mod stream;
mod tap;
mod v8_json;
mod v8_verbose;
mod xml;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use portbot_model::Outcome;
use portbot_model::config::{LinePatterns, ReportFormat};

use self::foreign::Foreign;
use self::stream::{Decoder, Line, LineJoiner, Piece};

/// A report with more tests than this is refused.
pub const MAX_CASES: usize = 1_000_000;
/// A report whose names and details add up to more than this is refused.
pub const MAX_KEPT_BYTES: usize = 256 << 20;
/// A report whose subtests, elements or brackets nest deeper than this is refused.
pub const MAX_DEPTH: usize = 64;
/// Of a longer line, only the first and the last half of this are read.
pub const MAX_LINE_BYTES: usize = 16 << 10;
/// Longer names are cut.
pub const MAX_NAME_CHARS: usize = 1000;
/// Longer details are cut.
pub const MAX_DETAIL_CHARS: usize = 2000;

/// One result, as the report gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    /// Empty for a failure of the suite as a whole.
    pub name: String,
    /// Empty unless the report itself names variants.
    pub variant: String,
    pub outcome: Outcome,
    /// Why it did not pass.
    pub detail: String,
    pub duration_ms: Option<u32>,
    /// The test's place among the bytes that were fed.
    pub span: Range<u64>,
}

/// Everything that a report said.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    /// `Auto` if it is in no format that can be read.
    pub format: ReportFormat,
    /// In the report's order. A name can repeat; [`Report::results`] has each once.
    pub cases: Vec<Case>,
    /// Parent tests that failed although none of their subtests did.
    pub failed_groups: Vec<Case>,
    /// Why the report must not be taken as green.
    pub incomplete: Option<String>,
    /// Reading stopped at a limit, which `incomplete` names.
    pub refused: bool,
    /// Nothing but white space was fed.
    pub blank: bool,
    /// A test that began and was not seen to end: the one to blame for a crash.
    pub running: Option<String>,
    /// Where that test's output begins.
    pub running_from: u64,
    /// The format names only tests that misbehaved, so an absent test may well have passed.
    pub failures_only: bool,
    /// Passes that the report counts without naming them.
    pub unnamed_passes: usize,
    is_counted: bool,
}

impl Report {
    fn empty(format: ReportFormat) -> Self {
        Self {
            format,
            cases: Vec::new(),
            failed_groups: Vec::new(),
            incomplete: None,
            refused: false,
            blank: false,
            running: None,
            running_from: 0,
            failures_only: false,
            unnamed_passes: 0,
            is_counted: false,
        }
    }

    /// How many tests ran, where a report that names failures only counts them.
    pub fn tests_counted(&self) -> Option<u32> {
        (self.failures_only && self.is_counted).then(|| (self.cases.len() + self.unnamed_passes) as u32)
    }

    /// One result for each name and variant, failed groups included. Of several, the worst stands.
    pub fn results(&self) -> impl Iterator<Item = Case> {
        let mut results: Vec<&Case> = Vec::new();
        let mut places = HashMap::new();
        for case in self.cases.iter().chain(&self.failed_groups) {
            match places.entry((&case.name, &case.variant)) {
                Entry::Vacant(place) => {
                    place.insert(results.len());
                    results.push(case);
                }
                Entry::Occupied(place) if case.outcome.severity() > results[*place.get()].outcome.severity() => {
                    results[*place.get()] = case;
                }
                Entry::Occupied(_) => {}
            }
        }
        results.into_iter().cloned()
    }
}

/// A line pattern that is no regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the `{name}` pattern is not a regular expression")]
pub struct PatternError {
    pub name: &'static str,
    pub source: regex::Error,
}

/// How sure a reader is that the stream is in its format. The least is the surest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    /// Something that only this format has, at this offset. What comes first encloses or precedes the rest.
    Signature(u64),
    /// Lines that look like results, and how many.
    Results(std::cmp::Reverse<usize>),
}

/// One format. Line formats take lines; documents, whose lines can be of any length, take pieces.
trait Reader: Send {
    fn line(&mut self, _line: &Line) {}
    fn piece(&mut self, _piece: &Piece) {}
    fn found(&self) -> &cases::Found;
    fn finish(self: Box<Self>, end: u64) -> Report;
}

/// A push parser for one report.
pub struct Parser {
    format: ReportFormat,
    decoder: Decoder,
    lines: LineJoiner,
    /// To detect the format, every reader reads along, and the surest one is believed.
    readers: Vec<Box<dyn Reader>>,
    foreign: Foreign,
}

impl Parser {
    /// `patterns` are for [`ReportFormat::Lines`]. [`ReportFormat::Exit`] gives an empty, complete report.
    pub fn new(format: ReportFormat, patterns: Option<&LinePatterns>) -> Result<Self, PatternError> {
        let mut readers: Vec<Box<dyn Reader>> = vec![
            Box::new(junit::Junit::new()),
            Box::new(v8_json::V8Json::new()),
            Box::new(tap::Tap::new()),
            Box::new(v8_verbose::V8Verbose::new()),
            Box::new(jtreg::JtregSummary::new()),
            Box::new(dejagnu::DejaGnu::new()),
        ];
        readers.retain(|reader| format == ReportFormat::Auto || reader.found().format() == format);
        if format == ReportFormat::Lines {
            readers.push(Box::new(patterns::Patterns::new(patterns.unwrap_or(&LinePatterns::default()))?));
        }
        Ok(Self { format, decoder: Decoder::new(), lines: LineJoiner::default(), readers, foreign: Foreign::default() })
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if !self.has_refused() {
            self.read(bytes, false);
        }
    }

    /// Whether a limit was passed, after which there is no use in feeding more.
    pub fn has_refused(&self) -> bool {
        self.surest().is_some_and(|index| self.readers[index].found().is_refused())
    }

    pub fn finish(mut self) -> Report {
        self.read(&[], true);
        self.lines.flush(|line| read_line(&mut self.readers, &mut self.foreign, line));
        if let Some(refusal) = self.foreign.refusal().filter(|_| !self.is_surely_readable()) {
            return Report { incomplete: Some(refusal), ..Report::empty(ReportFormat::Auto) };
        }
        let blank = !self.lines.saw_text();
        let report = match self.surest() {
            Some(index) => self.readers.swap_remove(index).finish(self.decoder.offset()),
            None if self.format == ReportFormat::Exit => return Report { blank, ..Report::empty(self.format) },
            None => Report {
                incomplete: Some("no report in a known format was found; give the suite `patterns`, `reports` or `format = \"exit\"`".to_owned()),
                ..Report::empty(self.format)
            },
        };
        Report {
            blank,
            incomplete: if blank { Some("the report is empty".to_owned()) } else { report.incomplete },
            ..report
        }
    }

    fn read(&mut self, bytes: &[u8], last: bool) {
        self.decoder.pieces(bytes, last, |piece| {
            self.lines.push(piece, |line| read_line(&mut self.readers, &mut self.foreign, line));
            self.readers.iter_mut().for_each(|reader| reader.piece(piece));
        });
    }

    /// Whether the stream holds a report in spite of another runner's output in it.
    fn is_surely_readable(&self) -> bool {
        let is_signed = |found: &cases::Found| {
            let may_be_quoted = self.format == ReportFormat::Auto && found.format() == ReportFormat::Tap;
            found.signature().is_some_and(|offset| !(may_be_quoted && self.foreign.may_quote(offset)))
        };
        matches!(self.format, ReportFormat::Lines | ReportFormat::Exit)
            || self.surest().is_some_and(|index| is_signed(self.readers[index].found()))
    }

    fn surest(&self) -> Option<usize> {
        if self.format != ReportFormat::Auto {
            return (!self.readers.is_empty()).then_some(0);
        }
        let evidence = self.readers.iter().enumerate().filter_map(|(index, r)| Some((r.found().evidence()?, index)));
        evidence.min().map(|(_, index)| index)
    }
}

fn read_line(readers: &mut [Box<dyn Reader>], foreign: &mut Foreign, line: &Line) {
    readers.iter_mut().for_each(|reader| reader.line(line));
    foreign.line(line);
}

/// Reads a whole report at once.
pub fn parse(format: ReportFormat, patterns: Option<&LinePatterns>, bytes: &[u8]) -> Result<Report, PatternError> {
    let mut parser = Parser::new(format, patterns)?;
    parser.feed(bytes);
    Ok(parser.finish())
}
