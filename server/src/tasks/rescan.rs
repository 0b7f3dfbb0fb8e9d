//! Keeps the state of the tasks that people have taken up, when new rules or settings judge old commits otherwise.

use portbot_ledger::{Ledger, Tips};
use portbot_model::Sha;
use portbot_model::api::{Action, TaskState};
use portbot_store::NewVerdict;

use super::Snapshot;
use super::snapshot::was_ever_owed;
use super::table::StoredTask;
use super::verdicts::new_verdict;
use crate::base::random_hex;

const ACTOR: &str = "portbot";

/// The verdicts that keep such tasks as they were. `read` are the tips at which the tasks were last announced.
pub(super) fn keeping_verdicts(snapshot: &Snapshot<'_>, read: &Tips) -> Vec<NewVerdict> {
    let keep = |task: &StoredTask| {
        let (action, text) = keeping_action(snapshot, task, read)?;
        Some(new_verdict(snapshot, task.row.id, ACTOR, &random_hex::<12>(), action, &text, None))
    };
    snapshot.table.tasks().filter(|task| task.origin.is_some()).filter_map(|task| keep(task)).collect()
}

fn keeping_action(snapshot: &Snapshot<'_>, stored: &StoredTask, read: &Tips) -> Option<(Action, String)> {
    let verdicts = Some(snapshot.table.verdicts(stored.row.id)).filter(|verdicts| !verdicts.is_empty())?;
    let has = |action| verdicts.iter().any(|verdict| verdict.action == action);
    let was_open = stored.row.announced()?.is_open();
    let task = snapshot.judge(stored);
    let ledger = &snapshot.history.ledger;
    let owed = task.entry.filter(|entry| was_ever_owed(entry));
    match (task.state(), owed) {
        (TaskState::Done | TaskState::Moot, Some(entry)) if was_open && task.status.because.is_none() => {
            let is_taken_up =
                task.status.assignee.or(task.status.review_url).is_some() || has(Action::File) || has(Action::Reopen);
            let mut closers = entry.ported_by.iter().copied().chain(entry.history.last().map(|step| step.commit));
            (is_taken_up && closers.all(|commit| was_read(ledger, read, &entry.port, commit))).then(|| {
                (Action::File, format!("someone had taken it up before a rescan found this: {}", entry.reason))
            })
        }
        // A claim or a filing outlasts the work, and would open the task again now that its entry is gone.
        (state @ (TaskState::Open | TaskState::Claimed), None)
            if !was_open && !has(Action::Link) && ledger.commit(read.upstream).is_some() =>
        {
            let action = if state == TaskState::Claimed && task.status.because.is_none() {
                Action::Release
            } else {
                Action::Waive
            };
            Some((action, "it was closed before a rescan found no debt".to_owned()))
        }
        _ => None,
    }
}

/// Whether `commit` was on upstream's branch or the port's own at the tips `read`.
fn was_read(ledger: &Ledger, read: &Tips, port: &str, commit: Sha) -> bool {
    let mut tips = [(None, read.upstream)].into_iter().chain(read.forks.get(port).map(|&tip| (Some(port), tip)));
    tips.any(|(branch, tip)| ledger.branch(branch).iter().skip_while(|it| it.sha != commit).any(|it| it.sha == tip))
}
