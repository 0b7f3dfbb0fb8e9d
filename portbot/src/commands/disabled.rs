//! `portbot disabled`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use portbot_ledger::{DatedRule, ListHistory, ListsError, RuleCount, read_lists};
use portbot_model::DAY_MS;
use portbot_model::text::{count, decode, truncate};
use portbot_model::{Millis, Sha};
use portbot_results::lists::{List, MAX_LIST_BYTES, Platform, Rule, unmatched};
use serde::Serialize;

use crate::cli::exit::Exit;
use crate::cli::lists::{PlatformOptions, ProjectOptions};
use crate::cli::output::{self, Format};

/// List the tests that are disabled on a target, why, and since when
#[derive(clap::Args)]
#[command(after_help = "Examples:
  portbot disabled --repo v8 --preset v8 --target x87 --specific
  portbot disabled --file test/jdk/ProblemList.txt --target ppc64le")]
pub struct Args {
    #[command(flatten)]
    platform: PlatformOptions,
    #[command(flatten)]
    project: ProjectOptions,
    /// Read the lists of this commit [default: the configuration's branch]
    #[arg(long)]
    rev: Option<String>,
    /// Read this one list, in place of a repository
    #[arg(long, conflicts_with_all = ["repo", "branch", "rev", "preset", "config", "trend"])]
    file: Option<PathBuf>,
    /// Leave out the rules that apply to every architecture
    #[arg(long)]
    specific: bool,
    /// Print how the number of rules has changed, in place of the rules
    #[arg(long, conflicts_with = "specific")]
    trend: bool,
    /// Warn of rules that match no test in this file, which has one name a line
    #[arg(long, value_name = "FILE")]
    tests: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    rule: Rule,
    #[serde(flatten)]
    origin: Option<Origin>,
}

#[derive(Serialize)]
struct Origin {
    since: Sha,
    since_time: Millis,
    /// Counted up to the commit that was read, so that the output for a commit never changes.
    age_days: i64,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        if let Some(path) = &self.file {
            let platform = self.platform.resolve(None)?;
            let list = List::detect(&path.to_string_lossy(), &read(path, MAX_LIST_BYTES as u64 + 1)?)?;
            let rows = list.rules(&platform).into_iter().map(|rule| Row { rule, origin: None }).collect();
            self.warn(&[list], &platform)?;
            return self.print(rows);
        }
        let (config, repo, tip) = self.project.open(self.rev.as_deref())?;
        let platform = self.platform.resolve(Some(&config))?;
        let lists = read_lists(&repo, &config.lists, tip)?;
        if lists.is_empty() {
            output::warn(ListsError::NoneFound(tip).to_string());
        }
        if repo.is_shallow() {
            output::warn("the clone is shallow, so rules may be older than shown; run `git fetch --unshallow`");
        }
        self.warn(&lists, &platform)?;
        let mut history = ListHistory::new(&config.lists, platform)?;
        let reading = output::spinner("Dating the rules");
        history.advance(&repo, tip)?;
        drop(reading);
        if self.trend {
            self.print_trend(history.trend())?;
            return Ok(Exit::Yes);
        }
        let now = repo.commit(tip)?.commit_time;
        let rows = history.rules(&repo)?.into_iter().map(|DatedRule { rule, since, since_time }| {
            let age_days = now.saturating_sub(since_time).max(0) / DAY_MS;
            Row { rule, origin: Some(Origin { since, since_time, age_days }) }
        });
        self.print(rows.collect())
    }

    fn warn(&self, lists: &[List], platform: &Platform) -> Result<()> {
        let mut warnings: Vec<_> = lists.iter().flat_map(|list| list.warnings(platform)).collect();
        if let Some(path) = &self.tests {
            const MAX_BYTES: usize = 256 << 20;
            let bytes = read(path, MAX_BYTES as u64 + 1)?;
            if bytes.len() > MAX_BYTES {
                bail!("{} is larger than {} MiB", path.display(), MAX_BYTES >> 20);
            }
            let text = decode(&bytes);
            let ids = text.split(['\r', '\n']).map(str::trim).filter(|id| !id.is_empty());
            warnings.extend(unmatched(lists, platform, ids).into_iter().map(|(warning, _)| warning));
        }
        warnings.iter().for_each(|warning| output::warn(warning.to_string()));
        let stock = platform.clone().with_build(Default::default());
        if self.platform.build_flags.is_none()
            && lists.iter().any(|list| list.in_force(&stock) != list.in_force(platform))
        {
            output::warn(
                "every build flag is treated as off; to see a real build's rules, pass `--build-flags stock` or `--build-flags FILE`",
            );
        }
        Ok(())
    }

    fn print(&self, mut rows: Vec<Row>) -> Result<Exit> {
        rows.retain(|row| row.rule.specific || !self.specific);
        if self.format.json {
            output::json_lines(rows)?;
            return Ok(Exit::Yes);
        }
        rows.sort_by_key(|row| !row.rule.specific);
        let cells = |Row { rule, origin }: &Row| {
            let since =
                origin.as_ref().map(|origin| format!("{}, {}", origin.since.short(), count(origin.age_days, "day")));
            let scope = match rule.targets[..] {
                _ if !rule.specific => "all".to_owned(),
                [] => self.platform.target.clone(),
                _ => rule.targets.join(" "),
            };
            let reason = truncate(rule.reason.lines().next().unwrap_or_default(), 70).into_owned();
            let since = since.unwrap_or_else(|| format!("line {}", rule.line));
            [rule.test.clone(), rule.expect.to_string(), scope, since, rule.bug.clone().unwrap_or_default(), reason]
        };
        if !rows.is_empty() {
            let fourth = if self.file.is_some() { "WHERE" } else { "SINCE" };
            output::table(["TEST", "EXPECTED", "TARGETS", fourth, "BUG", "REASON"], rows.iter().map(cells))?;
        }
        let specific = rows.iter().filter(|row| row.rule.specific).count();
        output::line(format!(
            "{} on {}, {specific} of them for some architectures only",
            count(rows.len(), "rule"),
            self.platform.target
        ))?;
        Ok(Exit::Yes)
    }

    fn print_trend(&self, trend: &[RuleCount]) -> io::Result<()> {
        if self.format.json {
            return output::json_lines(trend);
        }
        let cells = |RuleCount { commit, time, skip, fail, flaky }: &RuleCount| {
            let date = Timestamp::from_millisecond(*time).unwrap_or_default().strftime("%Y-%m-%d").to_string();
            [date, commit.short(), skip.to_string(), fail.to_string(), flaky.to_string()]
        };
        output::table(["DATE", "COMMIT", "SKIP", "FAIL", "FLAKY"], trend.iter().map(cells))
    }
}

fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    read.map(|_| bytes).with_context(|| format!("cannot read {}", path.display()))
}
