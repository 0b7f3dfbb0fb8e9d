//! `portbot results upload`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use portbot_git::Repo;
use portbot_model::Status;
use portbot_model::api::*;
use portbot_model::config::ReportFormat;

use crate::cli::exit::Exit;
use crate::cli::session::SessionArgs;
use crate::cli::wording::name;
use crate::cli::{input, output};

/// Send a commit's test reports from your own CI to the server
///
/// Uploads for the same commit, target and attempt are merged into one run, and repeating an upload changes nothing.
/// Exits with 1 if that run has a failure, or is incomplete without --part.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot results upload --target x87 unit=unit.tap jit=out/junit.xml
  portbot results upload --target ppc64 --suite hotspot --part 2/4 --attempt $BUILD_NUMBER results/*.xml
  portbot results upload --target x87 --build-error 'codegen-x87.c does not compile'")]
pub struct Args {
    /// The reports, each as FILE or SUITE=FILE; - is standard input
    #[arg(required_unless_present_any = ["build_error", "part"])]
    reports: Vec<String>,
    /// The target that they ran on
    #[arg(long)]
    target: String,
    /// The commit that they tested [default: this checkout's HEAD]
    #[arg(long)]
    commit: Option<String>,
    /// The suite of the reports that are given without one [default: tests]
    #[arg(long)]
    suite: Option<String>,
    /// The variant that they ran under, where a report does not say
    #[arg(long)]
    variant: Option<String>,
    /// Read them as tap, junit, v8-json, v8-verbose, jtreg-summary, dejagnu, libtest, lit or gtest [default: detected]
    #[arg(long = "format", value_name = "FORMAT")]
    report_format: Option<ReportFormat>,
    /// This is upload K of N; the run is incomplete until all have arrived
    #[arg(long, value_name = "K/N")]
    part: Option<String>,
    /// Record a new run instead of adding to the last one; with --part, parts that are not sent again carry over
    #[arg(long, value_name = "NAME")]
    attempt: Option<String>,
    /// The versions of the compiler and the emulator
    #[arg(long, value_name = "TEXT")]
    fingerprint: Option<String>,
    /// Say that the commit did not build, and why
    #[arg(long, value_name = "TEXT")]
    build_error: Option<String>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let reports = self.read_reports()?;
        let Self { target, attempt, part, fingerprint, build_error, session, .. } = self;
        let commit = self.commit.unwrap_or_else(|| "HEAD".to_owned());
        let commit = if commit.starts_with("HEAD") { resolve_here(&commit)? } else { commit };
        let is_part = part.is_some();
        let upload = Upload { place: UploadPlace { commit, target, attempt, part, fingerprint }, reports, build_error };
        let session = session.open().await?;
        let job = session.client.upload(&session.project, &upload).await?;
        // The job has no run if a later upload has already replaced it.
        let status = job.run.as_ref().map_or(Status::Incomplete, |run| run.status);
        if session.json {
            output::json_lines([&job])?;
        } else {
            let details = job.run.iter().flat_map(|run| [run.counts.to_string(), run.reason.clone()]);
            let details: String = details.filter(|text| !text.is_empty()).map(|text| format!("; {text}")).collect();
            output::line(format!("{} on {} is job {}: {status}{details}", name(&job.commit), job.target, job.id))?;
        }
        Ok((status == Status::Pass || (is_part && status == Status::Incomplete)).into())
    }

    fn read_reports(&self) -> Result<Vec<UploadedReport>> {
        ensure!(
            self.reports.len() <= MAX_UPLOAD_REPORTS,
            "one upload holds at most {MAX_UPLOAD_REPORTS} reports; send them in several, with --part"
        );
        let mut room = MAX_UPLOAD_BYTES;
        let read = |argument: &String| {
            let (suite, file) = match argument.split_once('=').filter(|_| !Path::new(argument).exists()) {
                Some((suite, file)) if !suite.contains('/') => (Some(suite.to_owned()), file),
                _ => (self.suite.clone(), argument.as_str()),
            };
            let bytes = input::read(Path::new(file), MAX_UPLOAD_BYTES)?;
            let Some(left) = room.checked_sub(bytes.len()) else {
                bail!("{file}: one upload holds at most {} MiB; send several, with --part", MAX_UPLOAD_BYTES >> 20);
            };
            room = left;
            let name = Some(file.to_owned());
            let variant = self.variant.clone();
            let label = ReportLabel { name, suite, variant, format: self.report_format };
            Ok(UploadedReport { label, content: BASE64_STANDARD.encode(bytes) })
        };
        self.reports.iter().map(read).collect()
    }
}

/// Resolves `HEAD` locally, since the server knows only hashes and positions.
fn resolve_here(revision: &str) -> Result<String> {
    let found = Repo::open(".").and_then(|repo| repo.resolve(revision));
    Ok(found.context("cannot tell which commit was tested; give its hash with --commit")?.to_string())
}
