//! Moves a task, with its verdicts, when the ledger books its debt on another commit: after a rebase, on a reland, or
//! on the commit that a merge brought.

use std::collections::{HashMap, HashSet};

use portbot_ledger::Ledger;
use portbot_model::{LedgerState, Sha};
use portbot_store::{NewVerdict, TaskKey, Transaction};

use super::Snapshot;
use super::snapshot::was_ever_owed;
use crate::base::Result;

/// By port and commit: the origins whose entries cover that commit in place of its own. A merge can have several.
pub(super) struct Successors(HashMap<(String, Sha), Vec<Sha>>);

impl Successors {
    pub fn new(ledger: &Ledger) -> Self {
        let mut all: HashMap<_, Vec<Sha>> = HashMap::new();
        for entry in ledger.all_entries().filter(|entry| was_ever_owed(entry)) {
            let is_replaced =
                |sha: &&Sha| ledger.entry(&entry.port, **sha).is_none_or(|own| own.state == LedgerState::Moot);
            for &earlier in entry.chain.iter().filter(|sha| **sha != entry.origin).filter(is_replaced) {
                all.entry((entry.port.clone(), earlier)).or_default().push(entry.origin);
            }
        }
        // Of several relands, only the last counts.
        let replaced: HashSet<_> = all.keys().cloned().collect();
        for ((port, _), origins) in &mut all {
            origins.retain(|origin| !replaced.contains(&(port.clone(), *origin)));
        }
        Self(all)
    }

    /// Oldest first.
    pub fn of(&self, port: &str, commit: Sha) -> &[Sha] {
        self.0.get(&(port.to_owned(), commit)).map_or(&[], Vec::as_slice)
    }
}

/// Returns the origins that now have a task.
pub(super) async fn move_tasks(
    snapshot: &mut Snapshot<'_>,
    db: &mut Transaction,
    successors: &Successors,
) -> Result<Vec<Sha>> {
    let project = snapshot.project.name();
    let mut taken = HashSet::new();
    let mut copies = Vec::new();
    for task in snapshot.table.tasks() {
        let (id, port) = (task.row.id, task.row.key.scope.as_str());
        let Some(origin) = task.origin else { continue };
        let identity = snapshot.history.dropped.get(&origin).map(|dropped| dropped.identity.as_str());
        let Some(rebased) = snapshot.history.follow(origin, identity) else { continue };
        let mut homes = successors.of(port, rebased.sha);
        if homes.is_empty() && rebased.sha != origin {
            homes = std::slice::from_ref(&rebased.sha);
        }
        let verdicts = snapshot.table.verdicts(id);
        // A task with verdicts takes the place of one that nobody has touched.
        let is_free = |home| {
            let tenant = snapshot.table.find(&TaskKey::port(port, home));
            tenant.is_none_or(|tenant| !verdicts.is_empty() && snapshot.table.verdicts(tenant.row.id).is_empty())
        };
        let mut free =
            Vec::from_iter(homes.iter().copied().filter(|&home| is_free(home) && taken.insert((port, home))))
                .into_iter();
        let Some(home) = free.next() else { continue };
        let tenant = snapshot.table.find(&TaskKey::port(port, home)).map(|tenant| tenant.row.id);
        if let Some(tenant) = tenant {
            // Keys are unique, so the two cannot trade them in one step.
            db.rekey_task(project, tenant, "").await?;
        }
        db.rekey_task(project, id, &home.to_string()).await?;
        if let Some(tenant) = tenant {
            db.rekey_task(project, tenant, &origin.to_string()).await?;
        }
        copies.extend(free.map(|other| (TaskKey::port(port, other), verdicts.to_vec())));
    }
    let origins = taken.into_iter().map(|(_, origin)| origin).collect();

    // What was said of a merge was said of every commit that it brought.
    db.add_tasks(project, copies.iter().map(|(key, _)| key.clone()).collect(), snapshot.now).await?;
    snapshot.refresh(db).await?;
    for (key, verdicts) in copies {
        let task = snapshot.table.find(&key).expect("just numbered").row.id;
        db.add_verdicts(project, verdicts.into_iter().map(|verdict| NewVerdict { task, ..verdict }).collect()).await?;
    }
    snapshot.refresh(db).await?;
    Ok(origins)
}
