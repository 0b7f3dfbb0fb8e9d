//! `portbot results parse`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result, bail};
use portbot_model::Outcome;
use portbot_model::config::{LinePatterns, ReportFormat};
use portbot_model::text::{count, one_line, suggest, truncate};
use portbot_results::report::{Case, Parser, Report};
use serde::Serialize;

use crate::cli::config_file;
use crate::cli::exit::Exit;
use crate::cli::output::{self, Format};

/// Read a test report and print each test's outcome
///
/// Exits 0 if the report is complete, whatever failed in it, and 1 if it is cut short or empty.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot results parse junit.xml
  ./suite | portbot results parse - --json
  portbot results parse suite.log --suite unit")]
pub struct Args {
    /// The report, or - for standard input
    file: PathBuf,
    /// Read it as tap, junit, v8-json, v8-verbose, jtreg-summary, dejagnu, libtest, lit or gtest
    #[arg(long = "format", value_name = "FORMAT", default_value = "auto", conflicts_with = "suite")]
    report_format: ReportFormat,
    /// Read it with the format and the patterns of this suite of the configuration
    #[arg(long)]
    suite: Option<String>,
    /// Take the suite from this configuration [default: portbot.toml]
    #[arg(long, value_name = "FILE", requires = "suite")]
    config: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row<'a> {
    /// Empty for a pass that the report only counts.
    test: &'a str,
    outcome: Outcome,
    #[serde(skip_serializing_if = "str::is_empty")]
    variant: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<u32>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unnamed: bool,
}

impl<'a> From<&'a Case> for Row<'a> {
    fn from(Case { name, variant, outcome, detail, duration_ms, .. }: &'a Case) -> Self {
        Self { test: name, outcome: *outcome, variant, detail, duration_ms: *duration_ms, unnamed: false }
    }
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let name = self.file.display();
        let mut report = self.read()?;
        let problem = report.incomplete.take();
        if report.refused {
            bail!("{name}: {}", problem.unwrap_or_default());
        }
        if report.format == ReportFormat::Auto && !report.blank {
            bail!("{name}: {}. To try out a suite's `patterns`, use --suite", problem.unwrap_or_default());
        }
        // A failed group is not a test. List it as one only if no test failed, so that the report does not look green.
        if report.cases.iter().any(|case| case.outcome.is_failure()) {
            report.failed_groups.iter().for_each(|group| output::warn(format!("`{}`: {}", group.name, group.detail)));
        } else {
            report.cases.append(&mut report.failed_groups);
        }
        if self.format.json {
            let unnamed =
                || Row { test: "", outcome: Outcome::Pass, variant: "", detail: "", duration_ms: None, unnamed: true };
            let unnamed = std::iter::repeat_with(unnamed).take(report.unnamed_passes);
            output::json_lines(report.cases.iter().map(Row::from).chain(unnamed))?;
        } else {
            print(&report)?;
        }
        if let Some(problem) = &problem {
            let running = report.running.map(|test| format!("; `{test}` was running")).unwrap_or_default();
            eprintln!("{}", one_line(&format!("incomplete: {name}: {problem}{running}")));
        }
        Ok(problem.is_none().into())
    }

    fn format_and_patterns(&self) -> Result<(ReportFormat, Option<LinePatterns>)> {
        let Some(name) = &self.suite else { return Ok((self.report_format, None)) };
        let config = config_file::load(self.config.as_deref().unwrap_or(Path::new(config_file::DEFAULT_PATH)))?;
        let Some(suite) = config.tests.iter().find(|suite| suite.name == *name) else {
            bail!("there is no suite `{name}`; {}", suggest(name, config.tests.iter().map(|suite| &*suite.name)));
        };
        let implied = if suite.patterns.is_some() { ReportFormat::Lines } else { ReportFormat::Auto };
        Ok((suite.format.unwrap_or(implied), suite.patterns.clone()))
    }

    fn read(&self) -> Result<Report> {
        let (format, patterns) = self.format_and_patterns()?;
        match (format, &patterns) {
            (ReportFormat::Exit, _) => bail!("the format `exit` has no report to read"),
            (ReportFormat::Lines, None) => bail!("the format `lines` needs a suite's patterns; use --suite"),
            _ => {}
        }
        let mut parser = Parser::new(format, patterns.as_ref())?;
        let mut feed = |source: &mut dyn BufRead| -> io::Result<()> {
            while let chunk @ [_, ..] = source.fill_buf()?
                && !parser.has_refused()
            {
                let length = chunk.len();
                parser.feed(chunk);
                source.consume(length);
            }
            Ok(())
        };
        let fed = match self.file.to_str() {
            Some("-") => feed(&mut io::stdin().lock()),
            _ => File::open(&self.file).and_then(|file| feed(&mut BufReader::with_capacity(1 << 16, file))),
        };
        fed.with_context(|| format!("cannot read {}", self.file.display()))?;
        Ok(parser.finish())
    }
}

fn print(report: &Report) -> io::Result<()> {
    for case in &report.cases {
        let variant = if case.variant.is_empty() { String::new() } else { format!(" [{}]", case.variant) };
        let detail = case.detail.lines().next().map(|line| format!("  ({})", truncate(line, 100))).unwrap_or_default();
        output::line(format!("{:<8}{}{variant}{detail}", case.outcome, case.name))?;
    }
    let tallies = Outcome::ALL.iter().filter_map(|&outcome| {
        let number = report.cases.iter().filter(|case| case.outcome == outcome).count();
        (number > 0).then(|| format!(", {number} {outcome}"))
    });
    let unnamed = (report.unnamed_passes > 0)
        .then(|| format!(", {} more passed that the report does not name", report.unnamed_passes));
    let total = count(report.cases.len() + report.unnamed_passes, "test");
    output::line(format!("{}: {total}{}", report.format, tallies.chain(unnamed).collect::<String>()))
}
