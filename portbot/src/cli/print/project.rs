//! A project's ports and targets.

use anyhow::Result;
use portbot_model::api::{PortSummary, ProjectSummary, TargetSummary};
use portbot_model::text::{count, span};

use crate::cli::output;
use crate::cli::wording::{cell_result, name, name_or_dash};

pub fn print_project(project: &ProjectSummary) -> Result<()> {
    output::line(match &project.tip {
        Some(tip) => format!("{} is at {}: {}", project.name, name(tip), tip.title),
        None => format!("{}: its history has not been read yet", project.name),
    })?;
    if !project.ports.is_empty() {
        let row = |port: &PortSummary| {
            let oldest = port
                .oldest_debt
                .as_ref()
                .map_or("-".to_owned(), |debt| format!("{}, {}", name(debt), span(port.lag_ms)));
            let lag = if port.absent { "-".to_owned() } else { count(port.lag_commits, "commit") };
            [
                port.name.clone(),
                if port.absent && port.owed == 0 { "absent".to_owned() } else { port.owed.to_string() },
                name_or_dash(port.caught_up_to.as_ref()),
                lag,
                oldest,
                port.drafts_ready.to_string(),
            ]
        };
        output::line("")?;
        output::table(
            ["PORT", "OWED", "CAUGHT UP TO", "BEHIND", "OLDEST DEBT", "DRAFTS READY"],
            project.ports.iter().map(row),
        )?;
    }
    if !project.targets.is_empty() {
        let row = |target: &TargetSummary| {
            let queue = format!("{} running, {} queued", target.running, target.queued);
            let stale = target.stale.as_ref().map(|why| format!("stale ({why})")).unwrap_or_default();
            [
                target.name.clone(),
                cell_result(target.latest.as_ref()),
                name_or_dash(target.latest_commit.as_ref()),
                queue,
                stale,
            ]
        };
        output::line("")?;
        output::table(["TARGET", "RESULT", "COMMIT", "QUEUE", "NOTE"], project.targets.iter().map(row))?;
    }
    project.warnings.iter().for_each(output::warn);
    Ok(())
}
