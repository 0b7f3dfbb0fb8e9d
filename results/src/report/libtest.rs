//! The console output of Rust's libtest, which `cargo test` runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::builder::{ReportBuilder, clean_name};
use super::limits::MAX_DEPTH;
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

static HEADER: LazyLock<Regex> = LazyLock::new(|| regex(r"^running ([0-9]+) tests?(?: \(shuffle.*\))?$"));
/// It may follow another test's unfinished line.
static TEST: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"test ([^ ]+(?: - .+?)??)(?: - (?:should panic|compile fail|compile))? +\.\.\.(?: (.*))?$")
});
static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"(?:(ok)|FAILED(?: \(time limit exceeded\))?|^ignored(?:, (.*))?|(bench): .*/iter.*)(?: <[0-9.]+s>)?$")
});
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    regex(r"^test result: (?:ok|FAILED)\. ([0-9]+) passed; ([0-9]+) failed; ([0-9]+) ignored; ([0-9]+) measured")
});

pub(super) struct Libtest {
    builder: ReportBuilder,
    /// Those that have begun and not ended. A test may start another, and one that dies may be followed by more.
    programs: Vec<Program>,
    failures_only: bool,
    previous_end: u64,
}

/// One run of a test program.
#[derive(Default)]
struct Program {
    /// `None` if its first line is missing.
    announced: Option<usize>,
    named: usize,
    has_named_passes: bool,
    /// Each named test's case.
    cases: HashMap<String, usize>,
    failed: usize,
    /// A test whose line has no verdict, because it has printed something or has died. `Crash` until it has one.
    open: Option<Case>,
    part: Part,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Part {
    #[default]
    Tests,
    /// What the tests printed, with the case that this part of it explains, and whether its panic has been seen.
    Output(Option<usize>, bool),
    /// After `failures:`, which heads both their output and the list of their names.
    Failures,
}

/// The verdict that ends `text`, with any reason, and whether it is all of `text`.
fn verdict(text: &str) -> Option<(Outcome, &str, bool)> {
    let found = VERDICT.captures(text)?;
    let outcome = match &found[0] {
        _ if found.get(1).or(found.get(3)).is_some() => Outcome::Pass,
        words if words.starts_with("ignored") => Outcome::Skip,
        words if words.contains("time limit") => Outcome::Timeout,
        _ => Outcome::Fail,
    };
    Some((outcome, found.get(2).map_or("", |reason| reason.as_str()), found[0].len() == text.len()))
}

impl Program {
    fn add(&mut self, builder: &mut ReportBuilder, mut case: Case) {
        self.named += 1;
        self.failed += usize::from(case.outcome.is_failure());
        if case.outcome == Outcome::Pass {
            self.has_named_passes = true;
            case.detail.clear();
        }
        let name = case.name.clone();
        self.cases.extend(builder.push(case).map(|index| (name, index)));
    }

    fn close_test(&mut self, builder: &mut ReportBuilder) {
        if let Some(case) = self.open.take() {
            self.add(builder, case);
        }
    }

    /// Reads a line from among the tests. Returns whether it names one.
    fn test_line(&mut self, builder: &mut ReportBuilder, line: &Line, from: u64) -> bool {
        // Until a test has its verdict, whatever comes is its own output.
        let is_next = self.open.as_ref().is_none_or(|case| case.outcome != Outcome::Crash);
        if let Some(found) = (is_next && line.text.contains(" ...")).then(|| TEST.captures(line.text)).flatten() {
            let start = if self.open.is_some() { line.span.start } else { from };
            self.close_test(builder);
            let case = Case::new(&found[1], Outcome::Crash, start..line.span.end);
            let rest = found.get(2).map_or("", |rest| rest.as_str());
            match verdict(rest) {
                Some((outcome, reason, true)) => self.add(builder, Case { outcome, ..case.with_detail(reason) }),
                glued => {
                    let outcome = glued.map_or(Outcome::Crash, |(outcome, ..)| outcome);
                    self.open = Some(Case { outcome, ..case.with_detail(rest) });
                }
            }
            return true;
        }
        if let Some(case) = &mut self.open {
            let found = verdict(line.text).filter(|(outcome, ..)| *outcome != Outcome::Skip);
            case.outcome = found.map_or(case.outcome, |(outcome, ..)| outcome);
            case.span.end = line.span.end;
            if found.is_none_or(|(.., is_whole)| !is_whole) {
                case.add_detail(line.text);
            }
        } else if let Some(name) = line.text.strip_suffix(" --- FAILED") {
            self.fail(builder, name, line);
        }
        false
    }

    /// The last list of failures has the last word, since a test can print `ok` itself.
    fn fail(&mut self, builder: &mut ReportBuilder, name: &str, line: &Line) {
        match self.cases.get(&clean_name(name)) {
            Some(&index) if builder.cases()[index].outcome.is_failure() => {}
            Some(&index) => {
                self.failed += 1;
                builder.edit(index, |case| case.outcome = Outcome::Fail);
            }
            None if self.has_named_passes => {}
            None => self.add(builder, Case::new(name, Outcome::Fail, line.span.clone())),
        }
    }

    /// Reads a line from after the tests.
    fn output_line(&mut self, builder: &mut ReportBuilder, line: &Line) {
        let title = line.text.strip_prefix("---- ").and_then(|text| text.strip_suffix(" stdout ----"));
        if let Some(name) = title {
            let index = self.cases.get(&clean_name(name)).copied();
            let index = index.filter(|index| builder.cases()[*index].outcome.is_failure());
            index.inspect(|index| builder.edit(*index, |case| case.span = line.span.clone()));
            self.part = Part::Output(index, false);
        } else if let (Part::Failures, Some(name)) = (self.part, line.text.strip_prefix("    ")) {
            self.fail(builder, name, line);
        } else if let Part::Output(Some(index), has_panicked) = &mut self.part {
            // The cause comes first, without the thread's number, which differs from run to run.
            let panic = line.text.find("panicked at ").filter(|_| !*has_panicked && line.text.starts_with("thread '"));
            *has_panicked |= panic.is_some();
            builder.edit(*index, |case| {
                case.span.end = line.span.end;
                if panic.is_some() {
                    case.detail.clear();
                }
                if !line.text.starts_with("note: run with `RUST_BACKTRACE") {
                    case.add_detail(&line.text[panic.unwrap_or(0)..]);
                }
            });
        }
    }

    /// For a program that never reached its summary. Returns the test that it was running.
    fn abandon(mut self, builder: &mut ReportBuilder) -> Option<Case> {
        let is_hidden = self.open.is_none() && self.part == Part::Tests;
        let hint = if is_hidden { "; `--test-threads=1` shows which test was running" } else { "" };
        builder.mark_incomplete(format!("a test program stops before its `test result:` line{hint}"));
        // libtest would have begun the next line before it ran anything else, so any verdict was the test's own text.
        let case = Case { outcome: Outcome::Crash, ..self.open.take()? };
        builder.push(case.clone());
        Some(case)
    }
}

impl Libtest {
    pub fn new() -> Self {
        let builder = ReportBuilder::new(ReportFormat::Libtest);
        Self { builder, programs: Vec::new(), failures_only: false, previous_end: 0 }
    }

    fn begin(&mut self, announced: Option<usize>) {
        if self.programs.len() == MAX_DEPTH {
            self.programs.remove(0).abandon(&mut self.builder);
        }
        self.programs.push(Program { announced, ..Program::default() });
    }

    fn summary(&mut self, [passed, failed, ignored, measured]: [usize; 4], line: &Line) {
        let total = [failed, ignored, measured].into_iter().fold(passed, usize::saturating_add);
        // Another count is that of a program which a test ran, and whose output it printed.
        let is_own = |program: &mut Program| program.announced.is_none_or(|announced| announced == total);
        let Some(mut program) = self.programs.pop_if(is_own) else { return };
        self.builder.recognise(line.span.start);
        program.close_test(&mut self.builder);
        // `--quiet` prints a dot for each pass.
        let is_quiet = program.named == program.failed && program.announced.is_some();
        if is_quiet && total > program.named {
            self.failures_only = true;
            self.builder.count_passes(passed);
        }
        let (counted, kind, named) = match failed > program.failed || is_quiet {
            true => (failed, "failures", program.failed),
            false => (total, "tests", program.named),
        };
        if counted > named {
            let number = line.number;
            self.builder.mark_incomplete(format!(
                "line {number}: the summary counts {counted} {kind}, but the report names {named}"
            ));
        }
    }
}

impl Reader for Libtest {
    fn line(&mut self, line: &Line) {
        let text = line.text;
        let is_among_tests = self.programs.last().is_none_or(|program| program.part == Part::Tests);
        let header = (is_among_tests && text.starts_with("running ")).then(|| HEADER.captures(text)).flatten();
        if let Some(header) = header {
            self.begin(header[1].parse().ok());
            self.previous_end = line.span.end;
            return;
        }
        if let Some(counts) = text.starts_with("test result: ").then(|| SUMMARY.captures(text)).flatten() {
            if self.programs.is_empty() {
                self.begin(None);
            }
            return self.summary(counts.extract().1.map(|count| count.parse().unwrap_or(usize::MAX)), line);
        }
        let has_verdict = || TEST.captures(text).and_then(|found| verdict(found.get(2)?.as_str())).is_some();
        if self.programs.is_empty() && text.starts_with("test ") && has_verdict() {
            self.begin(None);
        }
        let Some(program) = self.programs.last_mut() else { return };
        let is_running = program.open.as_ref().is_some_and(|case| case.outcome == Outcome::Crash);
        if matches!(text, "failures:" | "successes:") && !is_running {
            program.close_test(&mut self.builder);
            program.part = if text == "failures:" { Part::Failures } else { Part::Output(None, false) };
        } else if program.part != Part::Tests {
            program.output_line(&mut self.builder, line);
        } else {
            let is_named = program.test_line(&mut self.builder, line, self.previous_end);
            if is_named || program.named > 0 {
                self.builder.recognise(line.span.start);
            }
            if is_named {
                self.previous_end = line.span.end;
            }
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        for program in self.programs.drain(..) {
            // If more tests came after it, the command did not end with this one.
            if let Some(case) = program.abandon(&mut self.builder).filter(|case| case.span.end >= self.previous_end) {
                self.builder.set_running(&case.name, case.span.start);
            }
        }
        // A quiet report names nothing if every test is ignored.
        let report = if self.failures_only { self.builder.finish_allowing_empty() } else { self.builder.finish() };
        Report { failures_only: self.failures_only, ..report }
    }
}
