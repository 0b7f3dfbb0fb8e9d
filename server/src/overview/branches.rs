//! One branch's part of the answers that span all of a project's branches.

use portbot_model::api::{BranchSummary, CommitOnBranch, PortOnBranch, TargetSummary, TaskState};
use portbot_model::{LedgerState, Sha, Status};

use super::Overview;
use crate::base::Result;
use crate::tasks::Snapshot;

impl Overview {
    pub async fn branch_summary(&self, port: Option<&str>) -> Result<BranchSummary> {
        let summary = self.summary_of(port).await?;
        let status = |target: &&TargetSummary| target.latest.as_ref().filter(|cell| !cell.waived)?.status;
        let failing = summary.targets.iter().filter(|target| status(target).is_some_and(|it| it != Status::Pass));
        Ok(BranchSummary {
            name: summary.branch,
            tip: summary.tip,
            deleted: self.project.is_deleted(),
            owed: summary.ports.iter().map(|port| port.owed).sum(),
            failing: failing.map(|target| target.name.clone()).collect(),
            warnings: summary.warnings,
        })
    }

    /// A commit of this branch, and the default branch's commits that it is a backport of.
    pub fn with_originals(&self, sha: Sha) -> Result<Vec<Sha>> {
        let history = self.repository.require_history()?;
        Ok([sha].into_iter().chain(history.ledger.originals_of(sha).iter().map(|it| it.original)).collect())
    }

    /// Where the change that all of `commits` make has landed here. `None` until the history has been read.
    pub async fn landing_of(&self, commits: &[Sha]) -> Result<Option<CommitOnBranch>> {
        if self.repository.history().is_none() {
            return Ok(None);
        }
        let snapshot = self.tasks.snapshot().await?;
        let ledger = &snapshot.history.ledger;
        let backports = commits.iter().flat_map(|&sha| ledger.backports_of(sha)).map(|it| it.commit);
        let copies = commits.iter().copied().filter(|&sha| ledger.commit(sha).is_some()).chain(backports);
        let copy = copies.min_by_key(|&sha| ledger.is_reverted(sha));
        let ports = self.project.config.ports.keys();
        Ok(Some(CommitOnBranch {
            branch: self.project.branch_name().to_owned(),
            commit: copy.and_then(|sha| snapshot.history.info(sha)),
            evidence: copy.and_then(|sha| ledger.originals_of(sha).first()).map(|it| it.evidence),
            reverted: copy.is_some_and(|sha| ledger.is_reverted(sha)),
            ports: ports.filter_map(|port| port_on_branch(&snapshot, port, copy?)).collect(),
        }))
    }
}

fn port_on_branch(snapshot: &Snapshot<'_>, port: &str, origin: Sha) -> Option<PortOnBranch> {
    let (state, task, ported_by) = match snapshot.port_task(port, origin) {
        Some(task) => (task.state(), Some(task.id), task.closed_by().to_vec()),
        None => match snapshot.history.ledger.entry(port, origin)? {
            entry if entry.state == LedgerState::Ported => (TaskState::Done, None, entry.ported_by.clone()),
            entry if entry.state == LedgerState::Open => (TaskState::Open, None, Vec::new()),
            _ => return None,
        },
    };
    Some(PortOnBranch { port: port.to_owned(), state, task, ported_by: snapshot.history.infos(&ported_by) })
}
