//! `portbot doctor`: the check that a worker makes of each target, for a person to read.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use portbot_model::api::WantedTarget;
use portbot_model::config::{BUILT_IN_TARGETS, Target};
use portbot_model::text::suggest;
use portbot_worker::{Health, Options, Runner};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::cli::config_file::{self, DEFAULT_PATH};
use crate::cli::exit::Exit;
use crate::cli::output::{self, Format};

/// Check which targets this machine can build and run, and name what is missing
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot doctor --target x87,ppc64")]
pub struct Args {
    /// Check this configuration's targets [default: portbot.toml if there is one, else every built-in target]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Check only these targets
    #[arg(long = "target", value_name = "NAME", value_delimiter = ',')]
    targets: Vec<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
struct Row {
    target: String,
    ok: bool,
    #[serde(flatten)]
    health: Health,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
        let runner = Runner::open(&Options { min_free_mb: 0, ..Options::new(folder.path()) })?;
        let check = |wanted: WantedTarget| {
            let health = runner.health(&wanted, &CancellationToken::new()).expect("nothing aborts the check");
            Row { target: wanted.target.name, ok: health.problem.is_none(), health }
        };
        let rows: Vec<Row> = self.wanted()?.into_iter().map(check).collect();
        if self.format.json {
            output::json_lines(&rows)?;
        } else {
            let cells = rows.iter().map(|Row { target, health, .. }| match &health.problem {
                None => [target.clone(), "yes".to_owned(), health.fingerprint.clone()],
                Some(problem) => [target.clone(), "no".to_owned(), problem.clone()],
            });
            output::table(["TARGET", "WORKS", "DETAIL"], cells)?;
            for Row { target, health, .. } in &rows {
                for warning in health.emulator_fault.iter().chain(&health.backtrace_problem) {
                    output::line(format!("warning: {target}: {warning}"))?;
                }
            }
        }
        Ok(rows.iter().all(|row| row.ok).into())
    }

    fn wanted(&self) -> Result<Vec<WantedTarget>> {
        let path = self.config.as_deref().or(Some(Path::new(DEFAULT_PATH)).filter(|path| path.exists()));
        let config = path.map(config_file::load).transpose()?.unwrap_or_default();
        let plans = config.targets.keys().filter_map(|name| config.plan(name));
        let mut known: Vec<_> = plans.map(|plan| WantedTarget::of(&config.project.name, &plan)).collect();
        if known.is_empty() {
            known.extend(BUILT_IN_TARGETS.iter().filter_map(|name| Target::built_in(name)).map(WantedTarget::plain));
        }
        if self.targets.is_empty() {
            return Ok(known);
        }
        let choose = |name: &String| {
            let hint = || suggest(name, known.iter().map(|wanted| wanted.target.name.as_str()));
            let found = known.iter().find(|wanted| wanted.target.name.eq_ignore_ascii_case(name));
            found.cloned().with_context(|| format!("there is no target `{name}`; {}", hint()))
        };
        self.targets.iter().map(choose).collect()
    }
}
