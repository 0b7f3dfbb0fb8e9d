//! Marks the regressions whose task is waived, and the results that have no other failure.

use portbot_model::api::{Cell, Regression, RegressionState, TaskState, Waiver};

use super::Regressions;
use super::catalog::check_number;
use crate::tasks::Snapshot;

pub fn mark_if_waived(snapshot: &Snapshot<'_>, regression: &mut Regression) {
    let task = regression.task.and_then(|id| snapshot.task(id).ok());
    let Some(verdict) = task.filter(|task| task.state() == TaskState::Waived).and_then(|task| task.status.because)
    else {
        return;
    };
    regression.waiver = Some(Waiver { actor: verdict.actor.clone(), reason: verdict.text.clone(), at: verdict.at });
    if matches!(regression.state, RegressionState::Bisecting | RegressionState::Broken) {
        regression.state = RegressionState::Waived;
    }
}

impl Regressions {
    /// `cells` are those of the commit at `landing`.
    pub fn mark_waived(&self, landing: u32, mut cells: Vec<Cell>) -> Vec<Cell> {
        let report = self.report.latest();
        for cell in &mut cells {
            let runs = report.targets.get(&cell.target).map_or(&[][..], |(timeline, _)| timeline.at(landing));
            let Some(run) = runs.iter().find(|run| run.job == cell.job) else { continue };
            let is_waived = |check| {
                let mut waived = report.regressions.iter().filter(|it| it.regression.waiver.is_some());
                waived.any(|it| it.regression.target == cell.target && it.holds(check_number(check), landing))
            };
            let mut failures = run.failures.keys().copied().peekable();
            cell.waived = failures.peek().is_some() && failures.all(is_waived);
        }
        cells
    }
}
