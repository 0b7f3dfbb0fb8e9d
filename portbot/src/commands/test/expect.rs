//! `portbot test expect`.

use anyhow::Result;
use portbot_model::Outcome;
use portbot_model::api::{ExpectationKey, NewExpectation};

use crate::cli::output;
use crate::cli::session::Session;

/// Record in Portbot that a test fails on a target, or is to be skipped there
///
/// It needs no list in the repository, and counts from the next run or upload on. It needs the triage role.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot test expect jit/rounding --target x87 --reason 'x87 rounds twice'
  portbot test expect jit/threads --target ppc64 --skip --reason 'It hangs under QEMU'
  portbot test expect jit/rounding --target x87 --withdraw")]
pub struct Args {
    /// The test's id, or a part of it that no other test has; `suite/prefix*` is a wildcard
    test: String,
    /// The target that it holds on
    #[arg(long)]
    target: String,
    /// Say why
    #[arg(long, required_unless_present = "withdraw")]
    reason: Option<String>,
    /// What is expected: fail, crash or timeout, with pass if the test is flaky [default: fail]
    #[arg(long, value_delimiter = ',')]
    outcome: Vec<Outcome>,
    /// Do not run the test
    #[arg(long, conflicts_with = "outcome")]
    skip: bool,
    /// Only under this variant [default: all]
    #[arg(long)]
    variant: Vec<String>,
    /// Take the expectation back
    #[arg(long, conflicts_with_all = ["reason", "outcome", "skip", "variant"])]
    withdraw: bool,
}

impl Args {
    pub async fn run(self, Session { client, project, json }: &Session) -> Result<()> {
        let Self { test, target, reason, outcome, skip, variant: variants, withdraw } = self;
        if withdraw {
            let gone = client.withdraw_expectation(project, &ExpectationKey { target: target.clone(), test }).await?;
            let said = format!("{} counts on {target} again.", gone.test);
            return Ok(if *json { output::json_lines([gone]) } else { output::line(said) }?);
        }
        let outcomes = if skip { vec![Outcome::Skip] } else { outcome };
        let request = NewExpectation { target, test, variants, outcomes, reason: reason.unwrap_or_default() };
        let recorded = client.record_expectation(project, &request).await?;
        if *json {
            return Ok(output::json_lines([recorded])?);
        }
        output::line(format!("On {}, {}", request.target, recorded.expectation.citation()))?;
        recorded.warnings.iter().for_each(output::warn);
        Ok(())
    }
}
