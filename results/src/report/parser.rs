//! Feeds a stream to the readers, and detects its format.

use portbot_model::config::{LinePatterns, ReportFormat};

use super::builder::ReportBuilder;
use super::output::{Case, Report};
use super::patterns::PatternError;
use super::reader::Reader;
use super::stream::{Decoder, Line, LineJoiner};
use super::unsupported::UnsupportedRunner;
use super::{dejagnu, gtest, jtreg, junit, libtest, lit, patterns, tap, v8_json, v8_verbose};

/// A push parser for one report.
pub struct Parser {
    format: ReportFormat,
    decoder: Decoder,
    lines: LineJoiner,
    /// To detect the format, every reader gets the input, and the one with the best evidence is used.
    readers: Vec<Box<dyn Reader>>,
    unsupported: UnsupportedRunner,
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
            Box::new(libtest::Libtest::new()),
            Box::new(lit::Lit::new()),
            Box::new(gtest::Gtest::new()),
        ];
        readers.retain(|reader| format == ReportFormat::Auto || reader.builder().format() == format);
        if format == ReportFormat::Lines {
            readers.push(Box::new(patterns::Patterns::new(patterns.unwrap_or(&LinePatterns::default()))?));
        }
        Ok(Self {
            format,
            decoder: Decoder::new(),
            lines: LineJoiner::default(),
            readers,
            unsupported: UnsupportedRunner::default(),
        })
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        if !self.has_refused() {
            self.read(bytes, false);
        }
    }

    /// Whether a limit was exceeded. Further input is then ignored.
    pub fn has_refused(&self) -> bool {
        self.best_reader().is_some_and(|index| self.readers[index].builder().is_refused())
    }

    /// The results so far. Some formats give none until the end.
    pub fn cases(&self) -> &[Case] {
        self.best_reader().map_or(&[], |index| self.readers[index].builder().cases())
    }

    pub fn finish(mut self) -> Report {
        self.read(&[], true);
        self.lines.flush(|line| read_line(&mut self.readers, &mut self.unsupported, line));
        if let Some(refusal) = self.unsupported.refusal().filter(|_| !self.is_supported_report()) {
            return Report { incomplete: Some(refusal), ..Report::empty(ReportFormat::Auto) };
        }
        let blank = !self.lines.saw_text();
        let report = match self.best_reader() {
            Some(index) => self.readers.swap_remove(index).finish(self.decoder.offset()),
            None if self.format == ReportFormat::Exit => return Report { blank, ..Report::empty(self.format) },
            None => Report {
                incomplete: Some("no report in a known format was found; give the suite `patterns`, `reports` or `format = \"exit\"`".to_owned()),
                ..Report::empty(self.format)
            },
        };
        let incomplete = match blank {
            true => Some("the report is empty".to_owned()),
            false => report.incomplete.clone().or_else(|| self.other_report(&report)),
        };
        Report { blank, incomplete, ..report }
    }

    /// `make check` may run a unit test program before the main suite, whose failures must not go unread.
    fn other_report(self, report: &Report) -> Option<String> {
        let has_failure = |report: &Report| report.results().any(|case| case.outcome.is_failure());
        let is_of_one_program = matches!(report.format, ReportFormat::Libtest | ReportFormat::Gtest);
        if self.format != ReportFormat::Auto || !is_of_one_program || has_failure(report) {
            return None;
        }
        let signed = self.readers.into_iter().filter(|reader| reader.builder().signature().is_some());
        let failing = signed.map(|reader| reader.finish(self.decoder.offset())).find(has_failure);
        let failing = failing.map(|other| format!("a failure in the format `{}`", other.format));
        let other = failing.or(self.unsupported.without_reader.map(str::to_owned))?;
        Some(format!("besides a `{}` report, there is {other}; make them two suites, or set `format`", report.format))
    }

    fn read(&mut self, bytes: &[u8], last: bool) {
        self.decoder.pieces(bytes, last, |piece| {
            self.lines.push(piece, |line| read_line(&mut self.readers, &mut self.unsupported, line));
            self.readers.iter_mut().for_each(|reader| reader.piece(piece));
        });
    }

    /// Whether the input is a readable report even if it also contains an unsupported runner's output.
    fn is_supported_report(&self) -> bool {
        let has_signature = |builder: &ReportBuilder| {
            let format = builder.format();
            let is_quoted = |offset| self.format == ReportFormat::Auto && self.unsupported.may_quote(format, offset);
            builder.signature().is_some_and(|offset| !is_quoted(offset))
        };
        matches!(self.format, ReportFormat::Lines | ReportFormat::Exit)
            || self.best_reader().is_some_and(|index| has_signature(self.readers[index].builder()))
    }

    fn best_reader(&self) -> Option<usize> {
        if self.format != ReportFormat::Auto {
            return (!self.readers.is_empty()).then_some(0);
        }
        let evidence = self.readers.iter().enumerate().filter_map(|(index, r)| Some((r.builder().evidence()?, index)));
        evidence.min().map(|(_, index)| index)
    }
}

fn read_line(readers: &mut [Box<dyn Reader>], unsupported: &mut UnsupportedRunner, line: &Line) {
    readers.iter_mut().for_each(|reader| reader.line(line));
    unsupported.line(line);
}

/// Reads a whole report at once.
pub fn parse(format: ReportFormat, patterns: Option<&LinePatterns>, bytes: &[u8]) -> Result<Report, PatternError> {
    let mut parser = Parser::new(format, patterns)?;
    parser.feed(bytes);
    Ok(parser.finish())
}
