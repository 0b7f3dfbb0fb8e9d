//! A suite's own line patterns, for output in no standard format.

use std::collections::HashMap;

use portbot_model::Outcome;
use portbot_model::config::{LinePatterns, ReportFormat};
use regex::Regex;

use super::builder::{ReportBuilder, clean_name};
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

/// A line pattern that is not a valid regular expression.
#[derive(Debug, thiserror::Error)]
#[error("the `{name}` pattern is not a regular expression")]
pub struct PatternError {
    pub name: &'static str,
    pub source: regex::Error,
}

pub(super) struct Patterns {
    start: Option<Regex>,
    /// Worst outcome first, so that the worst wins if several patterns match a line.
    verdicts: Vec<(Outcome, Regex)>,
    end: Option<Regex>,
    builder: ReportBuilder,
    /// The latest case of each name, so that a fail line that repeats makes one case.
    latest: HashMap<String, usize>,
    current: Option<Started>,
    ended: bool,
    previous_end: u64,
}

struct Started {
    name: String,
    from: u64,
    /// The index of the test's case, once a line has given its outcome.
    case: Option<usize>,
}

impl Patterns {
    pub fn new(patterns: &LinePatterns) -> Result<Self, PatternError> {
        let compile = |name, pattern: &Option<String>| {
            pattern.as_deref().map(Regex::new).transpose().map_err(|source| PatternError { name, source })
        };
        let verdicts = [
            (Outcome::Fail, compile("fail", &patterns.fail)?),
            (Outcome::Skip, compile("skip", &patterns.skip)?),
            (Outcome::Pass, compile("pass", &patterns.pass)?),
        ];
        Ok(Self {
            start: compile("start", &patterns.start)?,
            verdicts: verdicts.into_iter().filter_map(|(outcome, pattern)| Some((outcome, pattern?))).collect(),
            end: compile("end", &patterns.end)?,
            builder: ReportBuilder::new(ReportFormat::Lines),
            latest: HashMap::new(),
            current: None,
            ended: false,
            previous_end: 0,
        })
    }

    fn passes_are_silent(&self) -> bool {
        !self.verdicts.iter().any(|(outcome, _)| *outcome == Outcome::Pass)
    }

    fn add(&mut self, case: Case) -> Option<usize> {
        let name = case.name.clone();
        let index = self.builder.push(case)?;
        self.latest.insert(name, index);
        Some(index)
    }

    fn close_current(&mut self, end: u64) {
        let Some(Started { name, from, case }) = self.current.take() else { return };
        self.previous_end = end;
        match case {
            Some(index) => self.builder.edit(index, |case| case.span.end = case.span.end.max(end)),
            None if self.passes_are_silent() => _ = self.add(Case::new(&name, Outcome::Pass, from..end)),
            None => self.builder.mark_incomplete(format!("`{name}` began and gave no result")),
        }
    }

    fn verdict(&mut self, outcome: Outcome, name: Option<String>, line: &Line) {
        let current = self.current.as_ref();
        let name = match name.or_else(|| current.map(|test| test.name.clone())) {
            Some(name) => name,
            None if outcome == Outcome::Fail => String::new(),
            None => return,
        };
        let (known, from) = match current {
            Some(test) if test.name == name => (test.case, test.from),
            Some(_) => (self.latest.get(&name).copied(), line.span.start),
            None => (self.latest.get(&name).copied(), self.previous_end),
        };
        let is_current = current.is_some_and(|test| test.name == name);
        let index = known.or_else(|| self.add(Case::new(&name, outcome, from..line.span.end)));
        let Some(index) = index else { return };
        self.builder.edit(index, |case| {
            if outcome.severity() > case.outcome.severity() {
                case.outcome = outcome;
                case.detail.clear();
            }
            if outcome == case.outcome && outcome != Outcome::Pass {
                case.add_detail(line.text);
                case.span.end = case.span.end.max(line.span.end);
            }
        });
        if let Some(test) = self.current.as_mut().filter(|_| is_current) {
            test.case = Some(index);
        }
        self.previous_end = line.span.end;
    }
}

/// `None` if the pattern is not in the line, else the name that it captured, if any.
fn search(pattern: &Regex, text: &str) -> Option<Option<String>> {
    let captures = pattern.is_match(text).then(|| pattern.captures(text))??;
    Some(captures.name("test").map(|name| clean_name(name.as_str())).filter(|name| !name.is_empty()))
}

impl Reader for Patterns {
    fn line(&mut self, line: &Line) {
        let mut verdict =
            self.verdicts.iter().find_map(|(outcome, pattern)| Some((*outcome, search(pattern, line.text)?, pattern)));
        if let Some(start) = &self.start
            && let Some(name) = search(start, line.text)
        {
            let name = name.unwrap_or_else(|| clean_name(line.text));
            let at = |pattern: &Regex| pattern.find(line.text).map(|found| found.start());
            // A verdict earlier on the same line as a start belongs to the previous test.
            let earlier =
                verdict.take_if(|(.., pattern)| at(pattern) < at(start)).map(|(outcome, name, _)| (outcome, name));
            let later = verdict.map(|(outcome, name, _)| (outcome, name));
            if let Some((outcome, name)) = earlier {
                self.verdict(outcome, name, line);
            }
            self.close_current(line.span.start);
            self.current = Some(Started { name, from: line.span.start, case: None });
            self.ended = false;
            if let Some((outcome, name)) = later {
                self.verdict(outcome, name, line);
            }
        } else if let Some((outcome, name, _)) = verdict {
            self.verdict(outcome, name, line);
        }
        if self.end.as_ref().is_some_and(|end| end.is_match(line.text)) {
            self.close_current(line.span.start);
            self.ended = true;
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, end: u64) -> Report {
        if let Some(test) = &self.current
            && test.case.is_none_or(|index| self.builder.cases()[index].outcome.is_failure())
        {
            self.builder.set_running(&test.name, test.from);
        }
        let cut_short = self.end.is_some() && !self.ended;
        if cut_short {
            self.builder.mark_incomplete("the output stops before the line that the `end` pattern matches");
            self.current.take_if(|test| test.case.is_none());
        }
        self.close_current(end);
        let failures_only = self.start.is_none() && self.passes_are_silent();
        let report =
            if failures_only && self.ended { self.builder.finish_allowing_empty() } else { self.builder.finish() };
        Report { failures_only, ..report }
    }
}
