//! A project's ports and targets.

use anyhow::Result;
use portbot_model::api::{BranchSummary, PortSummary, ProjectSummary, TargetSummary};
use portbot_model::text::{count, span};

use crate::cli::output;
use crate::cli::wording::{cell_result, name, name_or_dash};

pub fn print_project(project: &ProjectSummary) -> Result<()> {
    let subject = if project.branches.is_empty() {
        project.name.clone()
    } else {
        format!("{} ({})", project.name, project.branch)
    };
    output::line(match &project.tip {
        Some(tip) => format!("{subject} is at {}: {}", name(tip), tip.title),
        None => format!("{subject}: its history has not been read yet"),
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
    if !project.branches.is_empty() {
        let row = |branch: &BranchSummary| {
            let failing = if branch.failing.is_empty() { "-".to_owned() } else { branch.failing.join(" ") };
            let note = if branch.deleted { "deleted".to_owned() } else { branch.warnings.join("; ") };
            [branch.name.clone(), branch.owed.to_string(), failing, name_or_dash(branch.tip.as_ref()), note]
        };
        let others = project.branches.iter().filter(|branch| branch.name != project.branch);
        output::line("")?;
        output::table(["BRANCH", "OWED", "FAILING", "TIP", "NOTE"], others.map(row))?;
    }
    project.warnings.iter().for_each(output::warn);
    Ok(())
}
