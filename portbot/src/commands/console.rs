//! `portbot console`.

use std::collections::BTreeSet;

use anyhow::Result;
use portbot_model::api::*;
use portbot_model::text::truncate;

use crate::cli::output;
use crate::cli::session::SessionArgs;
use crate::cli::wording::{cell_result, name};

/// Show the latest commits with each target's result
#[derive(clap::Args)]
#[command(after_help = "Example:\n  portbot console --from r34574 --limit 10")]
pub struct Args {
    /// Start at this commit [default: the tip]
    #[arg(long, value_name = "COMMIT")]
    from: Option<String>,
    /// Show the branch that this port lives on
    #[arg(long)]
    port: Option<String>,
    /// Show this many commits
    #[arg(long, value_name = "N", default_value_t = 30)]
    limit: u32,
    #[command(flatten)]
    session: SessionArgs,
}

impl Args {
    pub async fn run(self) -> Result<()> {
        let session = self.session.open().await?;
        let filter = ConsoleFilter { port: self.port, from: self.from };
        let rows = session.client.console(&session.project, &filter, Some(self.limit)).await?;
        if session.json {
            return Ok(output::json_lines(rows)?);
        }
        let targets: BTreeSet<&str> = rows.iter().flat_map(|row| &row.cells).map(|cell| cell.target.as_str()).collect();
        let header: Vec<&str> =
            ["COMMIT"].into_iter().chain(targets.iter().copied()).chain(["OWED BY", "TITLE"]).collect();
        let line = |row: &ConsoleRow| {
            let cells = targets.iter().map(|target| cell_result(row.cells.iter().find(|cell| cell.target == *target)));
            let owing: BTreeSet<&str> =
                row.ports.iter().filter(|mark| mark.state.is_open()).map(|mark| mark.port.as_str()).collect();
            let rest = [Vec::from_iter(owing).join(" "), truncate(&row.commit.title, 72).into_owned()];
            [name(&row.commit)].into_iter().chain(cells).chain(rest).collect()
        };
        Ok(output::wide_table(&header, rows.iter().map(line))?)
    }
}
