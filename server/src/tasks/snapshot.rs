//! A project's history and verdicts at one moment, and the state of each task that follows from them.

use std::sync::Arc;

use portbot_ledger::Entry;
use portbot_model::api::{Action, TaskKind, TaskState};
use portbot_model::{Confidence, LedgerState, Millis, Sha};
use portbot_store::{NewVerdict, Reader, TaskKey, Transaction};

use super::Tasks;
use super::cache::TaskCache;
use super::facts::{Fact, FactsByKind};
use super::status::{Derived, Evidence, TaskStatus, status};
use super::table::{StoredTask, TaskTable};
use crate::base::{Error, Result};
use crate::history::History;
use crate::projects::Project;

pub struct Snapshot<'a> {
    pub project: &'a Project,
    pub(super) cache: &'a TaskCache,
    pub now: Millis,
    pub history: Arc<History>,
    pub table: TaskTable,
    pub facts: FactsByKind,
}

/// One task, with the facts about it and its state.
pub struct ResolvedTask<'a> {
    pub id: i64,
    pub key: &'a TaskKey,
    /// The commit that it is about.
    pub commit: Option<Sha>,
    pub entry: Option<&'a Entry>,
    /// What `entry` is to a port task, for the other kinds.
    pub fact: Option<&'a Fact>,
    /// The ledger has it open, but it is from before the baseline.
    pub is_before_baseline: bool,
    /// `None` unless the task's state rests on the ledger alone.
    pub confidence: Option<Confidence>,
    pub status: TaskStatus<'a>,
}

impl ResolvedTask<'_> {
    pub fn state(&self) -> TaskState {
        self.status.state
    }

    /// Empty for a port task.
    pub fn targets(&self) -> &[String] {
        match self.fact {
            Some(fact) => &fact.targets,
            None if self.key.kind == TaskKind::Port => &[],
            None => std::slice::from_ref(&self.key.scope),
        }
    }

    pub fn is_as_sure_as(&self, level: Option<Confidence>) -> bool {
        self.confidence.is_none() || self.confidence >= level
    }

    /// The commits that may have done the work. Those that a person rejected by reopening the task are not among them.
    pub fn suggested(&self) -> &[Sha] {
        let is_filed = self.status.because.is_some_and(|verdict| verdict.action == Action::File);
        match self.entry {
            Some(entry) if is_filed && entry.state == LedgerState::Ported => &entry.ported_by,
            Some(entry) => &entry.suggested,
            None => &[],
        }
    }

    /// The commits that did the work.
    pub fn closed_by(&self) -> &[Sha] {
        match (self.state(), &self.status.closed_by, self.entry) {
            (TaskState::Done, Some(linked), _) => std::slice::from_ref(linked),
            (TaskState::Done, None, Some(entry)) => &entry.ported_by,
            (TaskState::Done, None, None) => self.fact.map_or(&[], |fact| &fact.closed_by),
            _ => &[],
        }
    }
}

/// The ledger also has entries for commits that turned out to need no port.
pub(super) fn was_ever_owed(entry: &Entry) -> bool {
    entry.history.iter().any(|step| step.state != LedgerState::Moot)
}

struct TaskEvidence<'a> {
    history: &'a History,
    entry: Option<&'a Entry>,
    fact: Option<&'a Fact>,
    commit: Option<Sha>,
}

impl Evidence for TaskEvidence<'_> {
    fn closers(&self) -> Vec<String> {
        let closed = self.entry.into_iter().filter(|entry| entry.state != LedgerState::Open);
        let commits = closed
            .flat_map(|entry| entry.ported_by.iter().copied().chain(entry.history.last().map(|step| step.commit)));
        let commits = commits.chain(self.fact.into_iter().flat_map(|fact| fact.closed_by.iter().copied()));
        commits.filter_map(|sha| self.history.identity(sha)).collect()
    }

    fn linked(&self, link: &NewVerdict) -> Option<Sha> {
        let commit = self.history.follow(link.commit?, link.identities.first().map(String::as_str))?;
        Some(commit.sha).filter(|sha| !self.history.ledger.is_reverted(*sha))
    }

    fn reviewed(&self, url: &str) -> Option<Sha> {
        // People often paste the review of the origin or the culprit. That must not close the task.
        let mut landed = self.history.ledger.reviewed_at(url).into_iter().map(|commit| commit.sha);
        landed.rfind(|sha| Some(*sha) != self.commit && !self.history.ledger.is_reverted(*sha))
    }
}

impl Tasks {
    pub async fn snapshot(&self) -> Result<Snapshot<'_>> {
        let history = self.repository.require_history()?;
        self.committed(&mut self.store.read().await?, history).await
    }

    /// Reads the tasks into the cache, which needs no history.
    pub async fn load(&self) -> Result<()> {
        let mut table = self.cache.table();
        table.refresh(&mut self.store.read().await?, self.project.name()).await?;
        self.cache.update_table(&table);
        Ok(())
    }

    /// Starts a transaction in which nobody else changes the project's tasks or verdicts.
    pub(super) async fn lock(&self) -> Result<(Snapshot<'_>, Transaction)> {
        self.lock_with(None).await
    }

    /// Like [`Tasks::lock`], on a history that is about to replace the project's.
    pub(super) async fn lock_with(&self, history: Option<History>) -> Result<(Snapshot<'_>, Transaction)> {
        let mut db = self.store.write().await?;
        db.lock_tasks(self.project.name()).await?;
        // Read after taking the lock, because its last holder may have replaced the history.
        let history = history.map_or_else(|| self.repository.require_history(), |history| Ok(Arc::new(history)))?;
        Ok((self.committed(&mut db, history).await?, db))
    }

    async fn committed(&self, db: &mut Reader, history: Arc<History>) -> Result<Snapshot<'_>> {
        let Self { project, cache, clock, .. } = self;
        let mut snapshot =
            Snapshot { project, cache, now: clock.now(), history, table: cache.table(), facts: cache.facts() };
        snapshot.refresh(db).await?;
        cache.update_table(&snapshot.table);
        Ok(snapshot)
    }
}

impl Snapshot<'_> {
    /// Reloads the tasks and verdicts, including those that this transaction has written.
    pub async fn refresh(&mut self, db: &mut Reader) -> Result<()> {
        Ok(self.table.refresh(db, self.project.name()).await?)
    }

    fn evidence(&self, task: &StoredTask) -> TaskEvidence<'_> {
        let entry = task.origin.and_then(|origin| self.history.ledger.entry(&task.row.key.scope, origin));
        let fact = self.facts.get(&task.row.key.kind).and_then(|facts| facts.by_task.get(&task.row.key));
        TaskEvidence { history: &self.history, entry, fact, commit: task.origin.or_else(|| fact?.commit) }
    }

    /// Whether the facts behind this kind of task have been worked out yet.
    pub fn knows(&self, kind: TaskKind) -> bool {
        kind == TaskKind::Port || self.facts.contains_key(&kind)
    }

    /// The targets that are broken until this port task is done.
    pub fn breaks(&self, task: &ResolvedTask<'_>) -> &[String] {
        let breaks = self.facts.values().find_map(|facts| facts.breaks.get(task.key));
        breaks.filter(|_| task.state().is_open()).map_or(&[], Vec::as_slice)
    }

    /// The evidence that closes this task now. A verdict that reopens the task records it, to overrule it.
    pub(super) fn closers(&self, id: i64) -> Vec<String> {
        self.table.task(id).map_or_else(Vec::new, |task| self.evidence(task).closers())
    }

    pub fn is_before_baseline(&self, entry: &Entry) -> bool {
        self.history.ledger.is_before_baseline(entry, self.history.baseline)
    }

    pub fn judge<'s>(&'s self, task: &'s StoredTask) -> ResolvedTask<'s> {
        let evidence = self.evidence(task);
        let is_before_baseline = evidence.entry.is_some_and(|entry| self.is_before_baseline(entry));
        let derived =
            match evidence.entry.filter(|entry| !is_before_baseline && was_ever_owed(entry)).map(|entry| entry.state) {
                Some(LedgerState::Open) => Derived::Open,
                Some(LedgerState::Ported) => Derived::Done,
                Some(LedgerState::Moot) => Derived::Moot,
                None => evidence.fact.map_or(Derived::Absent, |fact| fact.derived),
            };
        let id = task.row.id;
        let key = &task.row.key;
        let verdicts = self.table.verdicts(id);
        let status = status(derived, verdicts, &evidence);
        let TaskEvidence { entry, fact, commit, .. } = evidence;
        let is_filed = verdicts.iter().any(|verdict| matches!(verdict.action, Action::File | Action::Reopen));
        let is_vouched_for =
            status.because.is_some() || (status.state.is_open() && (is_filed || derived != Derived::Open));
        let confidence = entry.filter(|_| !is_vouched_for).map(|entry| entry.confidence);
        ResolvedTask { id, key, commit, entry, fact, is_before_baseline, confidence, status }
    }

    pub fn task(&self, id: i64) -> Result<ResolvedTask<'_>> {
        let unknown =
            || Error::not_found(format!("{} has no task {id}; `portbot task list` shows them", self.project.name()));
        Ok(self.judge(self.table.task(id).ok_or_else(unknown)?))
    }

    pub fn port_task(&self, port: &str, origin: Sha) -> Option<ResolvedTask<'_>> {
        Some(self.judge(self.table.find(&TaskKey::port(port, origin))?))
    }
}
