//! Runs one suite under one variant: as one command with a report, or as a list of tests.

mod disabled;
mod findings;
mod list;
mod places;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use portbot_model::api::{Lease, LogSpan};
use portbot_model::config::{ReportFormat, Suite, Variant};
use portbot_results::lists::List;
use portbot_results::report::Parser;
use tokio_util::sync::CancellationToken;

use disabled::Disabled;
pub use disabled::read_lists;
pub use findings::Findings;
use findings::Subject;
use places::Places;

use crate::error::{OrInfra, Result, Stop};
use crate::exec::{Shell, Variables};
use crate::log::{Allowance, Clip, Log};
use crate::process::{self, Burst, Finished, Output};
use crate::workdir::Tree;

/// What all of a job's suites run in.
pub struct SuiteRun<'a> {
    pub lease: &'a Lease,
    pub lists: &'a [List],
    pub tree: &'a Tree,
    pub shell: &'a Shell,
    pub log: &'a Log,
    pub abort: &'a CancellationToken,
    /// How many tests of a list run at once.
    pub jobs: usize,
}

/// A command that has run, and whose output is in the log.
struct Executed {
    finished: Finished,
    /// Absent where the output is not a report.
    parser: Option<Parser>,
    places: Places,
    clip: Clip,
    span: LogSpan,
}

impl SuiteRun<'_> {
    /// Whether the lease wants anything of this suite.
    pub fn is_asked_for(&self, suite: &Suite) -> bool {
        self.lease.only.is_empty() || self.lease.only.iter().any(|id| is_within(id, &suite.name))
    }

    pub fn suite(&self, suite: &Suite, variant: &Variant) -> Result<Findings> {
        for stale in self.tree.find(&suite.reports)? {
            let removed = std::fs::remove_file(self.tree.source().join(&stale));
            removed.or_infra(format_args!("remove the old report {}", stale.display()))?;
        }
        let mut variables = variant.env.clone();
        variables.insert("VARIANT".to_owned(), variant.name.clone());
        variables.insert("FLAGS".to_owned(), variant.flags.clone());
        let subject = Subject { suite: &suite.name, variant: &variant.name, test: "" };
        let mut found = match &suite.list {
            Some(list) => self.listed_tests(suite, list, subject, &variables)?,
            None => self.one_command(suite, subject, &variables)?,
        };
        found.merge_duplicates();
        Ok(found)
    }

    fn one_command(&self, suite: &Suite, subject: Subject, variables: &Variables) -> Result<Findings> {
        let executed = self.execute(suite, variables, None)?;
        // Only now, since the command may have made the build.
        let disabled = &Disabled::new(self.tree, self.lease, self.lists, suite, self.log)?;
        let found = if suite.reports.is_empty() {
            judge(subject, executed, disabled)
        } else {
            let mut found = self.report_files(suite, subject, disabled)?;
            subject.judge_ending(&mut found, &executed.finished, None, executed.span);
            found
        };
        Ok(disabled.apply(found))
    }

    /// Runs the suite's command. Output streams to the log, or with a `title` goes there in one block at the end.
    fn execute(&self, suite: &Suite, variables: &Variables, title: Option<&str>) -> Result<Executed> {
        let output_is_report = suite.reports.is_empty() && suite.format != ReportFormat::Exit;
        let mut parser = output_is_report.then(|| parser(suite)).transpose()?;
        let mut clip = self.log.clip(if title.is_some() { Allowance::LISTED_TEST } else { Allowance::STEP });
        let (start, mut held) = (self.log.end(), Vec::new());
        // Patterns match whatever a suite prints. Any other report is its standard output alone.
        let is_structured = output_is_report && suite.format != ReportFormat::Lines;
        let (mut of_stdout, mut of_both) =
            if is_structured { (parser.as_mut(), None) } else { (None, parser.as_mut()) };
        let mut places = Places::default();
        let mut read_report = |burst: &Burst| {
            of_stdout.iter_mut().for_each(|parser| parser.feed(&burst.stdout));
            places.add(burst);
        };
        let output = if is_structured { Output::Report(&mut read_report) } else { Output::Terminal };
        let mut sink = |bytes: &[u8]| {
            of_both.iter_mut().for_each(|parser| parser.feed(bytes));
            match title {
                Some(_) => held.extend(clip.pass(bytes)),
                None => _ = self.log.append(clip.pass(bytes)),
            }
        };
        let command = self.shell.command(&suite.step, &suite.step.run, variables);
        let finished = process::run(command, output, (&suite.step).into(), self.abort, &mut sink)?;
        held.extend(clip.rest());
        let span = match title {
            Some(title) => self.log.block(&format!("{title}: {}", finished.ending), &held),
            None => LogSpan { start, end: self.log.append(&held).end },
        };
        if title.is_none() && !finished.ok() {
            self.log.note(&finished.ending.to_string());
        }
        blame_the_emulator(&finished)?;
        Ok(Executed { finished, parser, places, clip, span })
    }

    fn report_files(&self, suite: &Suite, subject: Subject, disabled: &Disabled) -> Result<Findings> {
        let (files, mut found) = (self.tree.find(&suite.reports)?, Findings::default());
        if files.is_empty() {
            found.incomplete = Some(format!("no report was written to {}", suite.reports.join(" or ")));
        }
        for file in files {
            found.absorb(&file.to_string_lossy(), self.report_file(suite, subject, &file, disabled)?);
        }
        Ok(found)
    }

    /// The file is copied into the log, so that its tests have a place there too.
    fn report_file(&self, suite: &Suite, subject: Subject, file: &Path, disabled: &Disabled) -> Result<Findings> {
        let action = format!("read the report {}", file.display());
        let mut reader =
            BufReader::with_capacity(1 << 16, File::open(self.tree.source().join(file)).or_infra(&action)?);
        let start = self.log.block(&format!("report {}", file.display()), &[]).start;
        let (mut parser, mut clip) = (parser(suite)?, self.log.clip(Allowance::STEP));
        while let bytes @ [_, ..] = reader.fill_buf().or_infra(&action)?
            && !parser.has_refused()
        {
            if self.abort.is_cancelled() {
                return Err(Stop::Aborted);
            }
            parser.feed(bytes);
            self.log.append(clip.pass(bytes));
            let count = bytes.len();
            reader.consume(count);
        }
        let span = LogSpan { start, end: self.log.append(&clip.rest()).end };
        let report = parser.finish();
        Ok(disabled.interpret(&report, subject.judge_report(&report, |case| locate(&clip, case.span.clone(), span))))
    }
}

fn parser(suite: &Suite) -> Result<Parser> {
    // Report files have a format even where the suite says that its output has none.
    let format = if suite.format == ReportFormat::Exit { ReportFormat::Auto } else { suite.format };
    Parser::new(format, suite.patterns.as_ref()).map_err(|error| Stop::Infra(format!("{}: {error}", suite.name)))
}

fn blame_the_emulator(finished: &Finished) -> Result<()> {
    let blame = |complaint| Err(Stop::Infra(format!("the emulator could not start the program: {complaint}")));
    finished.emulator_failure().map_or(Ok(()), blame)
}

fn locate(clip: &Clip, Range { start, end }: Range<u64>, kept: LogSpan) -> LogSpan {
    clip.locate(LogSpan { start, end }, kept)
}

/// Judges a command by its own output, or by its exit status alone.
fn judge(
    subject: Subject,
    Executed { finished, parser, places, clip, span }: Executed,
    disabled: &Disabled,
) -> Findings {
    let Some(mut report) = parser.map(Parser::finish) else { return subject.judge_exit(&finished, span) };
    if report.blank && places.has_stderr() {
        report.incomplete =
            Some("the report is empty; if the suite prints it on standard error, add `2>&1` to `run`".to_owned());
    }
    let locate = |stretch, is_failure| locate(&clip, places.locate(stretch, is_failure), span);
    let found = subject.judge_report(&report, |case| locate(case.span.clone(), case.outcome.is_failure()));
    let mut found = disabled.interpret(&report, found);
    let since = LogSpan { end: span.end, ..locate(report.running_from..report.running_from, false) };
    subject.judge_ending(&mut found, &finished, report.running.as_deref().map(|name| (name, since)), span);
    found
}

/// Whether `id` is `whole` or a part of it.
fn is_within(id: &str, whole: &str) -> bool {
    id.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
