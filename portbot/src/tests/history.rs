//! `portbot test list` and `portbot test history`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;
use portbot_model::text::{one_line, truncate};

use super::{with_variant, words};
use crate::output;
use crate::session::Session;

const TITLE_CHARS: usize = 50;

/// List tests with their latest outcome on each target
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test list frame --show only-here")]
pub struct ListArgs {
    /// Words that the test's id must have
    words: Vec<String>,
    /// Only the tests that this target has; --show is then about this target
    #[arg(long)]
    target: Option<String>,
    /// all, failing, or only-here for those that fail on one target and pass on another
    #[arg(long, default_value = "all")]
    show: TestChoice,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl ListArgs {
    pub async fn run(self, session: &Session) -> Result<()> {
        let search = TestSearch { q: words(&self.words), target: self.target, show: Some(self.show) };
        let tests = session.client.tests(&session.project, &search, self.limit).await?;
        if session.json {
            return Ok(output::json_lines(tests)?);
        }
        if tests.is_empty() {
            return Ok(output::line("No test fits.")?);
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

/// Show one test's outcomes by commit, target and variant
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test history jit/frame-dump --changes")]
pub struct HistoryArgs {
    /// The test's id, or a part that only one test has
    test: String,
    /// Only this target
    #[arg(long)]
    target: Option<String>,
    /// Only the commits at which an outcome changed
    #[arg(long)]
    changes: bool,
    /// Show at most this many commits
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=MAX_PAGE_SIZE as i64))]
    limit: u32,
}

impl HistoryArgs {
    pub async fn run(self, session: &Session) -> Result<()> {
        let query = TestHistoryQuery { test: self.test, target: self.target, changes: Some(self.changes) };
        let history = session.client.test_history(&session.project, &query, &Paging::first(self.limit)).await?;
        if session.json {
            return Ok(output::json_lines([history])?);
        }
        output::line(one_line(&history.test))?;
        let names: Vec<String> =
            history.columns.iter().map(|it| one_line(&with_variant(&it.target, &it.variant))).collect();
        for (name, column) in names.iter().zip(&history.columns) {
            if let Some(since) = &column.failing_since {
                let only = if column.only_here { "only " } else { "" };
                output::line(format!("fails {only}on {name} since {}", since.label()))?;
            }
        }
        let header: Vec<&str> =
            ["COMMIT"].into_iter().chain(names.iter().map(String::as_str)).chain(["TITLE"]).collect();
        let row = |row: &TestHistoryRow| {
            let marks = row.marks.iter().map(|mark| match mark {
                Some(mark) if mark.assumed => format!("({})", mark.outcome),
                Some(mark) => mark.outcome.to_string(),
                None => "-".to_owned(),
            });
            let title = truncate(&row.commit.title, TITLE_CHARS).into_owned();
            [row.commit.label()].into_iter().chain(marks).chain([title]).collect()
        };
        output::line("")?;
        Ok(output::wide_table(&header, history.items.iter().map(row))?)
    }
}
