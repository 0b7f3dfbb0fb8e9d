//! `portbot test disabled`.

use anyhow::Result;
use portbot_model::DAY_MS;
use portbot_model::api::*;
use portbot_model::text::{one_line, truncate};

use crate::cli::input::query;
use crate::cli::output;
use crate::cli::session::Session;
use crate::cli::wording::{name_or_dash, with_variant};

const REASON_CHARS: usize = 60;

/// List the tests that are disabled at the tip, since when, and whether they pass now
///
/// Rules with a misspelt platform, and rules that match no test, get a warning on stderr.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot test disabled --target x87 --specific
  portbot test disabled --trend")]
pub struct Args {
    /// Words that the test's id, its reason or its bug must have
    words: Vec<String>,
    /// Only this target's
    #[arg(long)]
    target: Option<String>,
    /// Leave out the rules that apply to every architecture
    #[arg(long)]
    specific: bool,
    /// Show how the number of rules has changed, in place of the rules
    #[arg(long, conflicts_with_all = ["words", "specific"])]
    trend: bool,
    /// Show at most this many
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
}

impl Args {
    pub async fn run(self, session: &Session) -> Result<()> {
        let filter =
            DisabledFilter { target: self.target.clone(), q: query(&self.words), specific: Some(self.specific) };
        let rules = session.client.disabled(&session.project, &filter, self.limit).await?;
        if self.trend {
            return self.print_trend(session).await;
        }
        for ListWarning { file, line, message } in session.client.list_warnings(&session.project).await? {
            output::warn(one_line(&format!("{file}:{line}: {message}")));
        }
        if session.json {
            return Ok(output::json_lines(rules)?);
        }
        if rules.is_empty() {
            return Ok(output::line("No rule matches.")?);
        }
        let row = |rule: &DisabledRule| {
            let age = rule.age_ms.map(|age| format!(" ({}d)", age / DAY_MS)).unwrap_or_default();
            let bug = rule.bug.as_ref().filter(|bug| !rule.reason.contains(*bug));
            let reason = bug.map_or_else(|| rule.reason.clone(), |bug| format!("{bug}: {}", rule.reason));
            let (expected, since) = match &rule.recorded {
                Some(recorded) => (recorded.outcomes_in_words(), format!("by {}", recorded.actor)),
                None => (rule.expect.clone(), name_or_dash(rule.since.as_ref())),
            };
            [
                rule.target.clone(),
                with_variant(&rule.test, &rule.variants.join(", ")),
                expected,
                if rule.specific { "yes" } else { "no" }.to_owned(),
                since + &age,
                last_run(rule),
                truncate(reason.lines().next().unwrap_or_default(), REASON_CHARS).into_owned(),
            ]
        };
        let header = ["TARGET", "TEST", "EXPECTED", "ARCH-SPECIFIC", "SINCE", "LAST RUN", "REASON"];
        Ok(output::table(header, rules.iter().map(row))?)
    }

    async fn print_trend(&self, session: &Session) -> Result<()> {
        let mut summaries = session.client.disabled_summaries(&session.project).await?;
        summaries.retain(|summary| self.target.as_ref().is_none_or(|target| *target == summary.target));
        if session.json {
            return Ok(output::json_lines(summaries)?);
        }
        let mut rows = Vec::new();
        for DisabledSummary { target, trend, .. } in &summaries {
            for point in trend.iter().rev().take(self.limit.unwrap_or(u32::MAX) as usize) {
                let day = jiff::Timestamp::from_millisecond(point.at)?.strftime("%F");
                rows.push([target.clone(), day.to_string(), point.rules.to_string()]);
            }
        }
        Ok(output::table(["TARGET", "DAY", "RULES"], rows)?)
    }
}

fn last_run(rule: &DisabledRule) -> String {
    let task = rule.task.map(|task| format!(", task {task}")).unwrap_or_default();
    match &rule.trial {
        Some(trial) if trial.passes_in_a_row > 0 => {
            format!("pass ({} of {} needed){task}", trial.passes_in_a_row, trial.passes_needed)
        }
        Some(trial) => format!("{}{task}", trial.outcome),
        None => format!("-{task}"),
    }
}
