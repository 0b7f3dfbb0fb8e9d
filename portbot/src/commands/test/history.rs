//! `portbot test history`.

use anyhow::Result;
use portbot_model::api::*;
use portbot_model::text::{one_line, truncate};

use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::{name, with_variant};

const TITLE_CHARS: usize = 50;

/// Show one test's outcomes by commit, target and variant
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot test history jit/frame-dump --changes")]
pub struct Args {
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

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let query = TestHistoryQuery { test: self.test, target: self.target, changes: Some(self.changes) };
        let history = session.client.test_history(&session.project, &query, &Paging::first(self.limit)).await?;
        if session.json {
            return Ok(output::json_lines([history])?);
        }
        output::line(one_line(&history.test))?;
        let names: Vec<String> =
            history.columns.iter().map(|it| one_line(&with_variant(&it.target, &it.variant))).collect();
        for (heading, column) in names.iter().zip(&history.columns) {
            if let Some(since) = &column.failing_since {
                let only = if column.only_here { "only " } else { "" };
                output::line(format!("fails {only}on {heading} since {}", name(since)))?;
            }
        }
        let header: Vec<&str> =
            ["COMMIT"].into_iter().chain(names.iter().map(String::as_str)).chain(["TITLE"]).collect();
        let row = |row: &TestHistoryRow| {
            let marks = row.marks.iter().map(|mark| match mark {
                Some(mark) if mark.assumed => format!("{} (assumed)", mark.outcome),
                Some(mark) => mark.outcome.to_string(),
                None => "-".to_owned(),
            });
            let title = truncate(&row.commit.title, TITLE_CHARS).into_owned();
            [name(&row.commit)].into_iter().chain(marks).chain([title]).collect()
        };
        output::line("")?;
        Ok(output::wide_table(&header, history.items.iter().map(row))?)
    }
}
