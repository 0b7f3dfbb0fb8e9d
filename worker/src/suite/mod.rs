//! Runs one suite under one variant: as one command with a report, or as a list of tests.

mod disabled;
mod list;
mod offsets;
mod results;
mod selection;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use portbot_model::api::{Lease, LogSpan, is_within};
use portbot_model::config::{ReportFormat, Suite, Variant};
use portbot_model::text::one_line;
use portbot_model::{Outcome, Purpose, Status};
use portbot_results::lists::List;
use portbot_results::report::Parser;
use tokio_util::sync::CancellationToken;

use disabled::Disabled;
pub use disabled::read_lists;
use offsets::LogOffsets;
pub use results::Results;
use results::Scope;
pub use selection::{tell_runner, wanted};

use crate::crash::{Cores, Crashes};
use crate::error::{JobError, OrInfra, Result};
use crate::exec::{Shell, Variables};
use crate::log::{Clip, Log, OutputLimit};
use crate::process::{self, Burst, Ending, Finished, Output};
use crate::shard::Shard;
use crate::workdir::Tree;

/// What all of a job's suites run in.
pub struct SuiteRun<'a> {
    pub lease: &'a Lease,
    pub shard: &'a Shard<'a>,
    pub lists: &'a [List],
    pub tree: &'a Tree,
    pub shell: &'a Shell,
    pub crashes: &'a Crashes<'a>,
    pub log: &'a Log,
    pub abort: &'a CancellationToken,
    /// How many tests of a list run at once.
    pub jobs: usize,
}

/// A command that has run, and whose output is in the log.
struct Executed {
    finished: Finished,
    cores: Option<Cores>,
    /// Absent where the output is not a report.
    parser: Option<Parser>,
    offsets: LogOffsets,
    clip: Clip,
    span: LogSpan,
}

impl SuiteRun<'_> {
    /// Whether the lease wants anything of this suite.
    pub fn is_asked_for(&self, suite: &Suite) -> bool {
        self.lease.only.is_empty() || self.lease.only.iter().any(|id| is_within(id, &suite.name))
    }

    pub fn suite(&self, suite: &Suite, variant: &Variant) -> Result<Results> {
        self.remove_old_reports(suite)?;
        let variables = variables_of(variant);
        let scope = Scope { suite: &suite.name, variant: &variant.name, test: "" };
        let recorded = selection::recorded(self.lease);
        if let Some(skip) = recorded.iter().find(|it| it.is_skip() && it.covers(&suite.name, &variant.name)) {
            return Ok(self.skipped(scope, &skip.citation()));
        }
        let mut results = match &suite.list {
            Some(list) => self.listed_tests(suite, list, scope, &variables)?,
            None => self.own_runner(suite, scope, &variables)?,
        };
        results.merge_duplicates();
        Ok(results)
    }

    fn remove_old_reports(&self, suite: &Suite) -> Result<()> {
        self.shell.board.iter().try_for_each(|board| board.remove_reports(&suite.reports))?;
        self.tree.find(&suite.reports)?.iter().try_for_each(|stale| {
            let removed = std::fs::remove_file(self.tree.source().join(stale));
            removed.or_infra(format_args!("remove the old report {}", stale.display()))
        })
    }

    fn skipped(&self, scope: Scope, reason: &str) -> Results {
        let title = one_line(&format!("{}: skipped", scope.id()));
        let span = self.log.block(&title, format!("{reason}\n").as_bytes());
        let mut result = scope.result("", Outcome::Skip, reason, span);
        result.listed = true;
        Results { tests: vec![result], ..Results::default() }
    }

    fn own_runner(&self, suite: &Suite, scope: Scope, variables: &Variables) -> Result<Results> {
        let run = |wanted: &[&str]| {
            let mut told = tell_runner(self.tree, self.lease, suite, scope.variant, wanted)?;
            told.extend(variables.clone());
            self.one_command(suite, scope, &told)
        };
        let wanted = wanted(self.lease, suite);
        let results = run(&wanted)?;
        // Given a name that this commit lacks, a runner may refuse, or run nothing and pass. Neither is a result.
        let has_refused = results.status() != Status::Pass
            && results.tests.iter().all(|test| test.name.is_empty() && test.outcome == Outcome::Fail);
        let has_run_nothing = results.tests.is_empty() && results.tests_counted.unwrap_or(0) == 0;
        let has_run_tests = !has_refused && !has_run_nothing;
        if wanted.is_empty() || has_run_tests || suite.is_one_test() || self.lease.purpose == Purpose::Probe {
            return Ok(results);
        }
        self.log.note("the runner reported none of the tests that were asked for, so the whole suite is run");
        self.remove_old_reports(suite)?;
        run(&[])
    }

    fn one_command(&self, suite: &Suite, scope: Scope, variables: &Variables) -> Result<Results> {
        let mut executed = self.execute(suite, variables, None)?;
        let cores = executed.cores.take();
        // Read the build's flags only now, since the command itself may have built it.
        let disabled = &Disabled::new(self.tree, self.lease, self.lists, suite, self.log)?;
        // In a runner's output, QEMU's notice may be of any test, and the report says which.
        if suite.is_one_test() || matches!(executed.finished.ending, Ending::Exit(129..)) {
            disabled.reveal_crash(scope, &mut executed.finished);
        }
        let results = if suite.reports.is_empty() {
            results_of_command(scope, executed, disabled)
        } else {
            let mut results = self.report_files(suite, scope, disabled)?;
            scope.add_ending(&mut results, &executed.finished, None, executed.span);
            results
        };
        let mut results = disabled.apply(results);
        self.crashes.explain(cores, &suite.step, variables, &mut results.tests)?;
        Ok(results)
    }

    /// Runs the suite's command. Output streams to the log, or with a `title` goes there in one block at the end.
    fn execute(&self, suite: &Suite, variables: &Variables, title: Option<&str>) -> Result<Executed> {
        let output_is_report = suite.reports.is_empty() && suite.format != ReportFormat::Exit;
        let mut parser = output_is_report.then(|| parser(suite)).transpose()?;
        let mut clip = self.log.clip(if title.is_some() { OutputLimit::LISTED_TEST } else { OutputLimit::STEP });
        let start = self.log.end();
        let mut held = Vec::new();
        // Patterns match both streams. Every other format is read from standard output only.
        let is_structured = output_is_report && suite.format != ReportFormat::Lines;
        let (mut of_stdout, mut of_both) =
            if is_structured { (parser.as_mut(), None) } else { (None, parser.as_mut()) };
        let mut offsets = LogOffsets::default();
        title.inspect(|title| self.log.progress.begin_test(title, suite.step.timeout.0));
        let feed = |parser: &mut Parser, bytes: &[u8]| {
            parser.feed(bytes);
            if let Some(last) = parser.cases().last().filter(|_| title.is_none()) {
                self.log.progress.note_results(parser.cases().len(), format!("{}/{}", suite.name, last.name));
            }
        };
        let mut read_report = |burst: &Burst| {
            of_stdout.iter_mut().for_each(|parser| feed(parser, &burst.stdout));
            offsets.add(burst);
        };
        let output = if is_structured { Output::Report(&mut read_report) } else { Output::Terminal };
        let mut sink = |bytes: &[u8]| {
            of_both.iter_mut().for_each(|parser| feed(parser, bytes));
            match title {
                Some(_) => held.extend(clip.pass(bytes)),
                None => _ = self.log.append(clip.pass(bytes)),
            }
        };
        let run = |command| process::run(command, output, (&suite.step).into(), self.abort, &mut sink);
        let test = title.and(variables.get("TEST")).map(String::as_str);
        let (finished, cores) = self.crashes.watch(&suite.step, variables, test, run)?;
        held.extend(clip.rest());
        let span = match title {
            Some(title) if finished.ok() => self.log.block(&format!("{title}: {}", finished.ending), &held),
            Some(title) => {
                let command = self.shell.expand(&suite.step, &suite.step.run, variables);
                self.log.block(&format!("{title}: {}: {command}", finished.ending), &held)
            }
            None => LogSpan { start, end: self.log.append(&held).end },
        };
        if title.is_none() && !finished.ok() {
            self.log.note(&finished.ending.to_string());
        }
        require_emulator_started(&finished)?;
        Ok(Executed { finished, cores, parser, offsets, clip, span })
    }

    fn report_files(&self, suite: &Suite, scope: Scope, disabled: &Disabled) -> Result<Results> {
        self.shell.board.iter().try_for_each(|board| board.fetch_reports(&suite.reports, self.tree))?;
        let files = self.tree.find(&suite.reports)?;
        let mut results = Results::default();
        if files.is_empty() {
            results.incomplete = Some(format!("no report was written to {}", suite.reports.join(" or ")));
        }
        for file in files {
            results.merge(&file.to_string_lossy(), self.report_file(suite, scope, &file, disabled)?);
        }
        Ok(results)
    }

    /// Copies the file into the log as well, so that each test can link to its part of it.
    fn report_file(&self, suite: &Suite, scope: Scope, file: &Path, disabled: &Disabled) -> Result<Results> {
        let action = format!("read the report {}", file.display());
        let mut reader =
            BufReader::with_capacity(1 << 16, File::open(self.tree.source().join(file)).or_infra(&action)?);
        let start = self.log.block(&format!("report {}", file.display()), &[]).start;
        let mut parser = parser(suite)?;
        let mut clip = self.log.clip(OutputLimit::STEP);
        while let bytes @ [_, ..] = reader.fill_buf().or_infra(&action)?
            && !parser.has_refused()
        {
            if self.abort.is_cancelled() {
                return Err(JobError::Aborted);
            }
            parser.feed(bytes);
            self.log.append(clip.pass(bytes));
            let count = bytes.len();
            reader.consume(count);
        }
        let span = LogSpan { start, end: self.log.append(&clip.rest()).end };
        let report = parser.finish();
        Ok(disabled.interpret(&report, scope.results_of_report(&report, |case| locate(&clip, case.span.clone(), span))))
    }
}

pub fn variables_of(variant: &Variant) -> Variables {
    let mut variables = variant.env.clone();
    variables.insert("VARIANT".to_owned(), variant.name.clone());
    variables.insert("FLAGS".to_owned(), variant.flags.clone());
    variables
}

fn parser(suite: &Suite) -> Result<Parser> {
    // Report files have a format even where the suite says that its output has none.
    let format = if suite.format == ReportFormat::Exit { ReportFormat::Auto } else { suite.format };
    Parser::new(format, suite.patterns.as_ref()).map_err(|error| JobError::Infra(format!("{}: {error}", suite.name)))
}

fn require_emulator_started(finished: &Finished) -> Result<()> {
    let blame = |error| Err(JobError::Infra(format!("the emulator could not start the program: {error}")));
    finished.emulator_failure().map_or(Ok(()), blame)
}

fn locate(clip: &Clip, Range { start, end }: Range<u64>, kept: LogSpan) -> LogSpan {
    clip.locate(LogSpan { start, end }, kept)
}

/// The results of a command, from its own output, or from its exit status alone.
fn results_of_command(
    scope: Scope,
    Executed { finished, parser, offsets, clip, span, .. }: Executed,
    disabled: &Disabled,
) -> Results {
    let Some(mut report) = parser.map(Parser::finish) else { return scope.results_of_exit(&finished, span) };
    if report.blank && offsets.has_stderr() {
        report.incomplete =
            Some("the report is empty; if the suite prints it on standard error, add `2>&1` to `run`".to_owned());
    }
    let locate = |range, is_failure| locate(&clip, offsets.locate(range, is_failure), span);
    let results = scope.results_of_report(&report, |case| locate(case.span.clone(), case.outcome.is_failure()));
    let mut results = disabled.interpret(&report, results);
    let since = LogSpan { end: span.end, ..locate(report.running_from..report.running_from, false) };
    scope.add_ending(&mut results, &finished, report.running.as_deref().map(|name| (name, since)), span);
    results
}
