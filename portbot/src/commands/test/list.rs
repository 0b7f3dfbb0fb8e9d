//! `portbot test list`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;

use crate::cli::input::query;
use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::with_variant;

/// List tests with their latest outcome on each target
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test list frame --show only_here")]
pub struct Args {
    /// Words that the test's id must have
    words: Vec<String>,
    /// Only the tests that this target has; --show is then about this target
    #[arg(long)]
    target: Option<String>,
    /// all, failing, or only_here for those that fail on one target and pass on another
    #[arg(long, default_value = "all")]
    show: TestChoice,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let search = TestSearch { q: query(&self.words), target: self.target, show: Some(self.show) };
        let tests = session.client.tests(&session.project, &search, self.limit).await?;
        if session.json {
            return Ok(output::json_lines(tests)?);
        }
        if tests.is_empty() {
            return Ok(output::line("No test matches.")?);
        }
        let targets: BTreeSet<&str> = tests.iter().flat_map(|test| &test.latest).map(|it| &*it.target).collect();
        let header: Vec<&str> = ["TEST"].into_iter().chain(targets.iter().copied()).chain(["FAILS ONLY ON"]).collect();
        let row = |test: &TestSummary| {
            let cells = targets.iter().map(|target| cell(test, target));
            [test.test.clone()].into_iter().chain(cells).chain([test.fails_only_on.join(", ")]).collect()
        };
        Ok(output::wide_table(&header, tests.iter().map(row))?)
    }
}

/// The worst outcome, with its variants unless all have it.
fn cell(test: &TestSummary, target: &str) -> String {
    let results = || test.latest.iter().filter(|result| result.target == target);
    let Some(worst) = results().map(|result| result.outcome).max_by_key(|outcome| outcome.severity()) else {
        return "-".to_owned();
    };
    let variants: Vec<&str> = results().filter(|result| result.outcome == worst).map(|it| &*it.variant).collect();
    if variants.len() == results().count() {
        worst.to_string()
    } else {
        with_variant(worst.as_str(), &variants.join(", "))
    }
}
