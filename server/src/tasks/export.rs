//! Exports verdicts, and imports them on this or another server.

use portbot_model::api::{Imported, Page, Paging, VerdictRecord};
use portbot_model::text::one_line;
use portbot_store::{NewVerdict, TaskKey, VerdictRow};

use super::moves::Successors;
use super::reconcile::announce_changes;
use super::verdicts::checked_text;
use super::{Snapshot, Tasks};
use crate::base::{Error, Result, cursor, page};
use crate::history::to_stored;

const MAX_NAME_BYTES: usize = 400;

impl Tasks {
    /// Oldest first.
    pub async fn export(&self, paging: &Paging) -> Result<Page<VerdictRecord>> {
        let rows = self.store.read().await?.verdicts_since(self.project.name(), cursor(paging)?.unwrap_or(0)).await?;
        let Page { items, next } = page(rows, paging, |row| row.id);
        let snapshot = self.snapshot().await?;
        let record = |VerdictRow { verdict, .. }| {
            let NewVerdict { task, uid, action, actor, at, text, commit, identities } = verdict;
            let task = snapshot.task(task)?;
            let TaskKey { kind, scope, key } = task.key.clone();
            let identity = task.key.origin().and_then(|origin| snapshot.history.identity(origin));
            let branch = self.project.other_branch().map(str::to_owned);
            Ok(VerdictRecord { uid, branch, kind, scope, key, identity, action, actor, at, text, commit, identities })
        };
        Ok(Page { items: items.into_iter().map(record).collect::<Result<_>>()?, next })
    }

    /// Imports all of the records or none. Those that the server has already are passed over.
    pub async fn import(&self, records: Vec<VerdictRecord>) -> Result<Imported> {
        let (mut snapshot, mut db) = self.lock().await?;
        let successors = Successors::new(&snapshot.history.ledger);
        let key_of = |(index, record)| {
            task_key(&snapshot, &successors, record)
                .map_err(|error| Error::invalid(format!("verdict {}: {error}", index + 1)))
        };
        let keys: Vec<TaskKey> = records.iter().enumerate().map(key_of).collect::<Result<_>>()?;
        let origins = keys.iter().filter_map(|key| snapshot.history.ledger.commit(key.origin()?));
        db.save_commits(self.project.name(), origins.map(to_stored).collect()).await?;
        db.add_tasks(
            self.project.name(),
            keys.iter().filter(|key| snapshot.table.find(key).is_none()).cloned().collect(),
            self.clock.now(),
        )
        .await?;
        snapshot.refresh(&mut db).await?;

        let verdict = |(record, key): (VerdictRecord, &TaskKey)| {
            let VerdictRecord { uid, action, actor, at, text, commit, identities, .. } = record;
            let task = snapshot.table.find(key).expect("just numbered").row.id;
            Ok(NewVerdict {
                task,
                uid,
                action,
                actor: one_line(&actor),
                at,
                text: checked_text(action, &text)?,
                commit,
                identities,
            })
        };
        let verdicts = records.into_iter().zip(&keys).map(verdict).collect::<Result<_>>()?;
        let added = db.add_verdicts(self.project.name(), verdicts).await? as u32;
        snapshot.refresh(&mut db).await?;
        announce_changes(&snapshot, &mut db, None).await?;
        db.commit().await?;
        Ok(Imported { added, known: keys.len() as u32 - added })
    }
}

fn task_key(snapshot: &Snapshot<'_>, successors: &Successors, record: &VerdictRecord) -> Result<TaskKey> {
    let Snapshot { project, history, now, .. } = snapshot;
    if let Some(branch) = record.branch.as_ref().filter(|branch| *branch != project.branch_name()) {
        return Err(Error::invalid(format!("it is from the branch `{branch}`; import it with that `--branch`")));
    }
    let names = [("uid", &record.uid), ("scope", &record.scope), ("key", &record.key), ("actor", &record.actor)];
    let is_unfit = |name: &str| name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains('\0');
    if let Some((field, _)) = names.into_iter().find(|(_, name)| is_unfit(name)) {
        return Err(Error::invalid(format!("`{field}` must have 1 to {MAX_NAME_BYTES} bytes, and no NUL")));
    }
    if !(0..=now + portbot_model::DAY_MS).contains(&record.at) {
        return Err(Error::invalid("`at` must be a past time, in milliseconds since 1970"));
    }
    checked_text(record.action, &record.text)?;
    let key = TaskKey { kind: record.kind, scope: record.scope.clone(), key: record.key.clone() };
    if key.kind != portbot_model::api::TaskKind::Port {
        return Ok(key);
    }
    // A port that is no longer configured keeps its verdicts, so that an export always imports whole.
    let port = project.config.ports.keys().find(|port| port.eq_ignore_ascii_case(&key.scope)).unwrap_or(&key.scope);
    let origin = key.key.parse().map_err(Error::invalid)?;
    let origin = history.follow(origin, record.identity.as_deref()).map_or(origin, |commit| commit.sha);
    Ok(TaskKey::port(port, successors.of(port, origin).first().copied().unwrap_or(origin)))
}
