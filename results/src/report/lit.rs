//! The console output of LLVM's lit.

use std::sync::LazyLock;

use portbot_model::Outcome;
use portbot_model::config::ReportFormat;
use regex::Regex;

use super::builder::ReportBuilder;
use super::output::{Case, Report};
use super::reader::Reader;
use super::stream::Line;

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        r"^ *-- Testing: ([0-9]+) (?:of [0-9]+ )?tests?, .* --$",
        r"^([A-Z_]+): (.+ :: .+) \(([0-9]+) of ([0-9]+)(?:, [0-9]+ of [0-9]+ attempts)?\)$",
        r"^ +([A-Z][A-Za-z ]*?) *: +([0-9]+)(?: \([0-9.]+%\))?$",
    ]
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
});

/// Ends a test's output.
const RULE: &str = "********************";
/// How lines begin that only frame a test's output.
const FRAMES: [&str; 6] = ["Command Output (", "# executed command:", "# .---", "# `---", "# note: ", "Script:"];

pub(super) struct Lit {
    builder: ReportBuilder,
    run: Option<Run>,
    failures_only: bool,
}

/// One run of lit. It is judged when the next begins, or at the end.
#[derive(Default)]
struct Run {
    total: usize,
    /// The number of its latest result.
    latest: usize,
    named: usize,
    named_failures: usize,
    has_named_passes: bool,
    /// The case whose output is being read.
    explaining: Option<usize>,
    summary: Option<Summary>,
}

#[derive(Default)]
struct Summary {
    /// `--quiet` leaves out the time, and counts only failures.
    is_timed: bool,
    ran: usize,
    passes: usize,
    failures: usize,
}

impl Lit {
    pub fn new() -> Self {
        Self { builder: ReportBuilder::new(ReportFormat::Lit), run: None, failures_only: false }
    }

    fn begin(&mut self, total: usize, line: &Line) {
        self.judge();
        self.builder.recognise(line.span.start);
        self.run = Some(Run { total, ..Run::default() });
    }

    fn judge(&mut self) {
        let Some(Run { total, named, named_failures, has_named_passes, summary, .. }) = self.run.take() else { return };
        let Some(Summary { is_timed, ran, passes, failures }) = summary else {
            return self.builder.mark_incomplete("lit's summary is missing, so the run was cut short");
        };
        if failures > named_failures {
            let cause = format!("the summary counts {failures} failures, but the report names {named_failures}");
            self.builder.mark_incomplete(cause);
        }
        if named >= total {
            return;
        }
        // `--succinct` and `--quiet` name only failures.
        let seen = if has_named_passes { named } else { ran };
        if seen < total && (has_named_passes || is_timed) {
            return self.builder.mark_incomplete(format!("lit had {total} tests, but reports only {seen}"));
        }
        self.failures_only = true;
        if is_timed {
            self.builder.count_passes(passes);
        }
    }

    fn result(&mut self, [code, name, number, total]: [&str; 4], line: &Line) -> Option<()> {
        let (number, total) = (number.parse().ok()?, total.parse().ok()?);
        if self.run.as_ref().is_none_or(|run| run.summary.is_some()) {
            self.begin(total, line);
        }
        // Any other numbers are in the output of a test.
        let run = self.run.as_mut().filter(|run| total == run.total && number > run.latest)?;
        let outcome = match code {
            "PASS" | "FIXED" => Outcome::Pass,
            "FLAKYPASS" => Outcome::Flaky,
            "XFAIL" => Outcome::XFail,
            "XPASS" => Outcome::XPass,
            "UNSUPPORTED" | "SKIPPED" | "EXCLUDED" => Outcome::Skip,
            "TIMEOUT" => Outcome::Timeout,
            _ => Outcome::Fail,
        };
        let is_failure = outcome.is_failure() || outcome == Outcome::XPass;
        run.latest = number;
        run.named += 1;
        run.named_failures += usize::from(is_failure);
        run.has_named_passes |= !is_failure && outcome != Outcome::Flaky;
        run.explaining = None;
        let is_plain = code == "FAIL" || !outcome.is_failure() || outcome == Outcome::Timeout;
        let case = Case::new(name, outcome, line.span.clone());
        self.builder.push(case.with_detail(if is_plain { "" } else { code }));
        Some(())
    }
}

/// Adds a line of a failed test's output to its case.
fn explain(case: &mut Case, line: &Line) {
    let text = line.text;
    case.span.end = line.span.end;
    if text.starts_with("Exit Code: -") && case.outcome == Outcome::Fail {
        case.outcome = Outcome::Crash;
    }
    // Only the last command failed.
    if text.starts_with("# RUN: at line ") || text.starts_with("RUN: at line ") {
        case.detail.clear();
    }
    if case.outcome.is_failure() && text != "--" && text != RULE && !FRAMES.iter().any(|it| text.starts_with(it)) {
        case.add_detail(text.strip_prefix("# |").or(text.strip_prefix("# ")).unwrap_or(text));
    }
}

impl Reader for Lit {
    fn line(&mut self, line: &Line) {
        let [header, result, count] = &*PATTERNS;
        let text = line.text;
        let found = text.contains(" :: ").then(|| result.captures(text)).flatten();
        if found.and_then(|found| self.result(found.extract().1, line)).is_some() {
            return;
        }
        if let Some(run) = &mut self.run
            && let Some(index) = run.explaining
        {
            run.explaining = (text != RULE).then_some(index);
            return self.builder.edit(index, |case| explain(case, line));
        }
        if let Some(total) = text.ends_with("--").then(|| header.captures(text)?[1].parse().ok()).flatten() {
            return self.begin(total, line);
        }
        let is_summary = text.starts_with("Testing Time: ") || text.starts_with("Total Discovered Tests: ");
        let Some(run) = &mut self.run else { return };
        if text.starts_with(RULE) && text.contains(" TEST '") && run.named > 0 {
            run.explaining = self.builder.cases().len().checked_sub(1);
        } else if is_summary {
            run.summary.get_or_insert_default().is_timed |= text.starts_with("Testing Time");
        } else if let Some(summary) = &mut run.summary
            && let Some((_, [label, count])) = count.captures(text).map(|found| found.extract())
        {
            let add = |sum: &mut usize| *sum = sum.saturating_add(count.parse().unwrap_or(usize::MAX));
            // The second of each pair is an older lit's wording.
            match label {
                "Excluded" | "Skipped" => return,
                "Passed" | "Expected Passes" | "Passed With Retry" | "Passes With Retry" => add(&mut summary.passes),
                "Failed" | "Unexpected Failures" | "Unresolved" | "Unresolved Tests" => add(&mut summary.failures),
                "Timed Out" | "Individual Timeouts" => add(&mut summary.failures),
                "Unexpectedly Passed" | "Unexpected Passes" => add(&mut summary.failures),
                _ => {}
            }
            add(&mut summary.ran);
        }
    }

    fn builder(&self) -> &ReportBuilder {
        &self.builder
    }

    fn finish(mut self: Box<Self>, _end: u64) -> Report {
        self.judge();
        let report = if self.failures_only { self.builder.finish_allowing_empty() } else { self.builder.finish() };
        Report { failures_only: self.failures_only, ..report }
    }
}
