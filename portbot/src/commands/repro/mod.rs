//! `portbot repro`.

mod choose;
mod consent;
mod here;

use std::path::PathBuf;

use anyhow::{Context, Result};
use portbot_model::api::{Reproduction, RunReport, TestResult};
use portbot_model::{Purpose, Status};
use portbot_worker::{Job, Log, Options, Repro, ReproMode, Runner, Source};

use crate::cli::exit::{Exit, Unavailable};
use crate::cli::print::crashes::print_crash;
use crate::cli::session::SessionArgs;
use crate::cli::wording::with_variant;
use crate::cli::{home, output, runtime};

/// Run a failing test again on this machine, with the worker's commit, build, variables, sandbox and emulator
///
/// It exits with 0 if the test passes here, and with 1 if it fails.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  portbot repro 17 --gdb\n  portbot repro 17 --here\n  portbot repro --job 42 --test jit/division"
)]
pub struct Args {
    #[command(flatten)]
    choice: choose::Choice,
    /// Open a shell in the build tree, with the test's variables
    #[arg(long, conflicts_with_all = ["gdb", "json"])]
    shell: bool,
    /// Run the test under gdb, and stop at the fault
    #[arg(long, conflicts_with = "json")]
    gdb: bool,
    /// Build the files of the current git checkout as they are now, in place of the job's commit
    #[arg(long)]
    here: bool,
    /// Build in an empty tree
    #[arg(long)]
    clean: bool,
    /// Run the server's commands without asking
    #[arg(long, short)]
    yes: bool,
    /// The folder for build trees [default: ~/.cache/portbot/repro]
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<Exit> {
        let client = self.session.connection.client()?;
        let json = self.session.format.json;
        let chosen = self.choice.resolve(&client, &self.session).await?;
        let Reproduction { mut lease, plan_changed } = client.reproduction(chosen.job).await?;
        if plan_changed {
            output::warn(format!("the configuration has changed since job {} ran, and today's is used", chosen.job));
        }
        let variant = chosen.variant(&lease.plan)?;
        let token = client.token().map(str::to_owned);
        let mut source = Source { url: client.source_url(&lease.project), token, is_up: Box::new(|| true) };
        if self.here {
            (source.url, lease.commit) = here::snapshot()?;
            source.token = None;
            lease.tags = lease.tags.map(|_| "refs/tags".to_owned());
            lease.patch = None;
            lease.purpose = if lease.purpose == Purpose::Try { Purpose::History } else { lease.purpose };
        }
        (lease.clean, lease.reuse) = (self.clean, false);
        if let Some(test) = &chosen.test {
            lease.only = vec![test.id()];
        }
        consent::require(client.server(), &lease, self.yes)?;

        let connection = &self.session.connection;
        let hidden =
            home::paths_with_tokens().chain(connection.data.clone()).chain(connection.token_file.clone()).collect();
        let options = Options { hidden, ..Options::new(self.folder.map_or_else(home::repro_folder, Ok)?) };
        let runner = Runner::open(&options)?;
        let log = Log::new(&options.folder).context("cannot write a log")?;
        let log = if json { log } else { log.with_echo(|bytes| _ = output::log(bytes)) };
        let mode = match (self.shell, self.gdb) {
            (true, _) => ReproMode::Shell,
            (_, true) => ReproMode::Gdb,
            _ => ReproMode::Test,
        };
        let abort = runtime::shutdown_token()?;
        let run = move || {
            let repro = Some(&Repro { variant, mode });
            runner.run(&Job {
                lease: &lease,
                source: &source,
                slot: 0,
                log: &log,
                abort: &abort,
                upload: None,
                shards: None,
                repro,
            })
        };
        let report = tokio::task::spawn_blocking(run).await?.context(Unavailable("it was interrupted"))?;
        if report.status == Status::Infra {
            return Err(anyhow::Error::msg(Unavailable("it cannot run on this machine")).context(report.reason));
        }
        if let Some(then) = chosen.fingerprint.filter(|then| *then != report.fingerprint) {
            output::warn(format!("the job had another toolchain: {then}"));
        }
        conclude(&report, chosen.test.as_ref(), json)
    }
}

/// A runner may run more than it was asked to, and then it is still the chosen test that counts.
fn conclude(report: &RunReport, chosen: Option<&TestResult>, json: bool) -> Result<Exit> {
    let own = Vec::from_iter(report.tests.iter().filter(|test| chosen.is_some_and(|it| it.id() == test.id())));
    let has_passed =
        if own.is_empty() { report.status == Status::Pass } else { !own.iter().any(|test| test.outcome.is_failure()) };
    if json {
        output::json_lines([report])?;
        return Ok(has_passed.into());
    }
    report.crashes.iter().try_for_each(print_crash)?;
    let failures = report.tests.iter().filter(|test| test.outcome.is_failure());
    for test in if own.is_empty() { failures.collect() } else { own } {
        let result = format!("\n{}: {}  {}", with_variant(&test.id(), &test.variant), test.outcome, test.detail);
        output::line(result.trim_end())?;
    }
    Ok(has_passed.into())
}
