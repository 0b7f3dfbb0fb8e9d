//! A project's history and verdicts at one moment, and the state of each task that follows from them.

use std::sync::Arc;

use portbot_ledger::Entry;
use portbot_model::api::{TaskKind, TaskState};
use portbot_model::{LedgerState, Sha};

use super::board::{Board, Numbered};
use super::standing::{Derived, Evidence, Standing, standing};
use super::{Subject, SubjectsByKind};
use crate::history::History;
use crate::project::Project;
use crate::store::{Db, NewVerdict, TaskKey};
use crate::{App, Error, Result};

pub struct Snapshot<'a> {
    pub project: &'a Project,
    pub history: Arc<History>,
    pub board: Board,
    pub subjects: SubjectsByKind,
}

/// One task, with the facts about it and its state.
pub struct Judged<'a> {
    pub id: i64,
    pub key: &'a TaskKey,
    /// The commit that it is about.
    pub commit: Option<Sha>,
    pub entry: Option<&'a Entry>,
    /// In place of `entry`, for a task that is no port task.
    pub subject: Option<&'a Subject>,
    /// The ledger has it open, but it is from before the baseline.
    pub is_before_baseline: bool,
    pub standing: Standing<'a>,
}

impl Judged<'_> {
    pub fn state(&self) -> TaskState {
        self.standing.state
    }

    /// The commits that did the work.
    pub fn closed_by(&self) -> &[Sha] {
        match (self.state(), &self.standing.closed_by, self.entry) {
            (TaskState::Done, Some(linked), _) => std::slice::from_ref(linked),
            (TaskState::Done, None, Some(entry)) => &entry.ported_by,
            (TaskState::Done, None, None) => self.subject.map_or(&[], |subject| &subject.closed_by),
            _ => &[],
        }
    }
}

/// The ledger also has entries that it looked at and dismissed.
pub(super) fn was_ever_owed(entry: &Entry) -> bool {
    entry.history.iter().any(|step| step.state != LedgerState::Moot)
}

struct TaskEvidence<'a> {
    history: &'a History,
    entry: Option<&'a Entry>,
    subject: Option<&'a Subject>,
    commit: Option<Sha>,
}

impl Evidence for TaskEvidence<'_> {
    fn closers(&self) -> Vec<String> {
        let closed = self.entry.into_iter().filter(|entry| entry.state != LedgerState::Open);
        let commits = closed
            .flat_map(|entry| entry.ported_by.iter().copied().chain(entry.history.last().map(|step| step.commit)));
        let commits = commits.chain(self.subject.into_iter().flat_map(|subject| subject.closed_by.iter().copied()));
        commits.filter_map(|sha| self.history.identity(sha)).collect()
    }

    fn linked(&self, link: &NewVerdict) -> Option<Sha> {
        let commit = self.history.follow(link.commit?, link.identities.first().map(String::as_str))?;
        Some(commit.sha).filter(|sha| !self.history.ledger.is_reverted(*sha))
    }

    fn reviewed(&self, url: &str) -> Option<Sha> {
        // The origin's or the culprit's own review is a natural thing to paste, and closes nothing.
        let mut landed = self.history.ledger.reviewed_at(url).into_iter().map(|commit| commit.sha);
        landed.rfind(|sha| Some(*sha) != self.commit && !self.history.ledger.is_reverted(*sha))
    }
}

impl<'a> Snapshot<'a> {
    pub async fn read(app: &App, project: &'a Project) -> Result<Self> {
        let history = project.require_history()?;
        Self::committed(&mut app.store.read().await?, project, history).await
    }

    /// Starts a transaction in which nobody else changes the project's tasks or verdicts.
    pub async fn lock(app: &App, project: &'a Project) -> Result<(Self, Db)> {
        Self::lock_with(app, project, None).await
    }

    /// Like [`Snapshot::lock`], on a history that is about to replace the project's.
    pub(super) async fn lock_with(app: &App, project: &'a Project, history: Option<History>) -> Result<(Self, Db)> {
        let mut db = app.store.write().await?;
        db.lock_tasks(project.name()).await?;
        // Only now, because whoever held the lock may have replaced it.
        let history = history.map_or_else(|| project.require_history(), |history| Ok(Arc::new(history)))?;
        Ok((Self::committed(&mut db, project, history).await?, db))
    }

    async fn committed(db: &mut Db, project: &'a Project, history: Arc<History>) -> Result<Self> {
        let mut snapshot = Self { project, history, board: project.cached_board(), subjects: project.subjects() };
        snapshot.refresh(db).await?;
        project.cache_board(&snapshot.board);
        Ok(snapshot)
    }

    /// Takes in what a transaction has written so far.
    pub async fn refresh(&mut self, db: &mut Db) -> Result<()> {
        Ok(self.board.refresh(db, self.project.name()).await?)
    }

    fn evidence(&self, task: &Numbered) -> TaskEvidence<'_> {
        let entry = task.origin.and_then(|origin| self.history.ledger.entry(&task.row.key.scope, origin));
        let subject = self.subjects.get(&task.row.key.kind).and_then(|subjects| subjects.by_task.get(&task.row.key));
        TaskEvidence { history: &self.history, entry, subject, commit: task.origin.or_else(|| subject?.commit) }
    }

    /// Whether the facts behind this kind of task have been worked out yet.
    pub fn knows(&self, kind: TaskKind) -> bool {
        kind == TaskKind::Port || self.subjects.contains_key(&kind)
    }

    /// The targets that are broken for want of a port task.
    pub fn breaks(&self, task: &Judged<'_>) -> &[String] {
        let breaks = self.subjects.values().find_map(|subjects| subjects.breaks.get(task.key));
        breaks.filter(|_| task.state().is_open()).map_or(&[], Vec::as_slice)
    }

    /// What a verdict that opens this task now would overrule.
    pub(super) fn closers(&self, id: i64) -> Vec<String> {
        self.board.task(id).map_or_else(Vec::new, |task| self.evidence(task).closers())
    }

    pub fn is_before_baseline(&self, entry: &Entry) -> bool {
        let is_early = || self.history.ledger.commit(entry.origin).is_some_and(|c| c.landing < self.history.baseline);
        self.history.baseline > 0 && entry.state == LedgerState::Open && is_early()
    }

    pub fn judge<'s>(&'s self, task: &'s Numbered) -> Judged<'s> {
        let evidence = self.evidence(task);
        let is_before_baseline = evidence.entry.is_some_and(|entry| self.is_before_baseline(entry));
        let derived =
            match evidence.entry.filter(|entry| !is_before_baseline && was_ever_owed(entry)).map(|entry| entry.state) {
                Some(LedgerState::Open) => Derived::Open,
                Some(LedgerState::Ported) => Derived::Done,
                Some(LedgerState::Moot) => Derived::Moot,
                None => evidence.subject.map_or(Derived::Absent, |subject| subject.derived),
            };
        let (id, key) = (task.row.id, &task.row.key);
        let standing = standing(derived, self.board.verdicts(id), &evidence);
        let TaskEvidence { entry, subject, commit, .. } = evidence;
        Judged { id, key, commit, entry, subject, is_before_baseline, standing }
    }

    pub fn task(&self, id: i64) -> Result<Judged<'_>> {
        let unknown =
            || Error::not_found(format!("{} has no task {id}; `portbot task list` shows them", self.project.name()));
        Ok(self.judge(self.board.task(id).ok_or_else(unknown)?))
    }

    pub fn port_task(&self, port: &str, origin: Sha) -> Option<Judged<'_>> {
        Some(self.judge(self.board.find(&TaskKey::port(port, origin))?))
    }
}
