//! `portbot test compare`.

use anyhow::Result;
use portbot_model::api::*;
use portbot_model::text::{count, one_line};

use crate::cli::exit::Exit;
use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::{name, with_variant};

/// Compare one test's output across targets or commits, with addresses, times and thread ids masked
///
/// By default it compares the latest failure with the nearest pass. Exits with 1 if the outputs differ.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot test compare jit/frame-dump
  portbot test compare jit/frame-dump --target ppc64 --other-commit r34581")]
pub struct Args {
    /// The test's id, or a part that only one test has
    test: String,
    /// The target to look at [default: one where it fails]
    #[arg(long)]
    target: Option<String>,
    /// The variant to look at [default: one where it fails]
    #[arg(long)]
    variant: Option<String>,
    /// The commit to look at [default: the newest that ran it]
    #[arg(long)]
    commit: Option<String>,
    /// The target to compare with
    #[arg(long, value_name = "TARGET")]
    other_target: Option<String>,
    /// The variant to compare with
    #[arg(long, value_name = "VARIANT")]
    other_variant: Option<String>,
    /// The commit to compare with
    #[arg(long, value_name = "COMMIT")]
    other_commit: Option<String>,
    /// Show this many lines around each difference
    #[arg(long, value_name = "N", default_value_t = 3)]
    context: usize,
    /// Print the lines as they were, without masks
    #[arg(long)]
    raw: bool,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<Exit> {
        let Self { test, target, variant, commit, other_target, other_variant, other_commit, context, raw } = self;
        let query = ComparisonQuery { test, target, variant, commit, other_target, other_variant, other_commit };
        let comparison = session.client.compare_test(&session.project, &query).await?;
        if session.json {
            output::json_lines([&comparison])?;
        } else {
            output::line(render(&comparison, context, raw).join("\n"))?;
        }
        Ok((comparison.differing == 0).into())
    }
}

fn render(comparison: &Comparison, context: usize, raw: bool) -> Vec<String> {
    let heading = |sign: &str, side: &ComparedOutput| {
        let place = with_variant(&side.target, &side.variant);
        let cut = if side.truncated { ", cut short" } else { "" };
        let commit = name(&side.commit);
        one_line(&format!(
            "{sign} {} on {place} at {commit}: {} (job {}{cut})",
            comparison.test, side.outcome, side.job
        ))
    };
    let mut lines = vec![heading("---", &comparison.other), heading("+++", &comparison.this)];
    let show = |sign: char, line: &Option<ComparedLine>| {
        line.as_ref().map(|line| format!("{sign}{}", if raw { &line.text } else { &line.masked }))
    };
    let chunks: Vec<&[ComparedRow]> = comparison.rows.chunk_by(|a, b| a.differs == b.differs).collect();
    for (index, rows) in chunks.iter().enumerate().filter(|_| comparison.differing > 0) {
        if rows[0].differs {
            lines.extend(rows.iter().filter_map(|row| show('-', &row.other)));
            lines.extend(rows.iter().filter_map(|row| show('+', &row.this)));
            continue;
        }
        let head = if index == 0 { 0 } else { context.min(rows.len()) };
        let tail = if index + 1 == chunks.len() { rows.len() } else { rows.len().saturating_sub(context).max(head) };
        lines.extend(rows[..head].iter().filter_map(|row| show(' ', &row.this)));
        lines.extend((head < tail).then(|| format!("@@ {} the same", count(tail - head, "line"))));
        lines.extend(rows[tail..].iter().filter_map(|row| show(' ', &row.this)));
    }
    lines.push(format!("Differing: {} of {}", comparison.differing, count(comparison.rows.len(), "line")));
    lines
}
