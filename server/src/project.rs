//! One project as this server holds it: its configuration, its mirror, and caches of what was derived.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use portbot_ledger::Repo;
use portbot_model::Millis;
use portbot_model::api::{DraftState, TaskKind};
use portbot_model::config::{Config, Plan, PortConfig};
use portbot_model::text::suggest;

use crate::history::History;
use crate::tasks::{Board, Subjects, SubjectsByKind};
use crate::upstream::Mirror;
use crate::{Error, Result};

pub struct Project {
    pub config: Config,
    pub mirror: Mirror,
    pub targets: BTreeMap<String, ProjectTarget>,
    /// Held for the length of a sync.
    pub syncing: tokio::sync::Mutex<crate::upstream::Progress>,
    /// Held while an upload is added to its run.
    pub uploading: tokio::sync::Mutex<()>,
    pub latest_tests: crate::views::tests::LatestCache,
    pub disabled: crate::disabled::DisabledCache,
    /// A hook, or another server, has told of a push.
    pub pushed: tokio::sync::Notify,
    pub regressions: crate::regressions::Cache,
    caches: Mutex<Caches>,
}

pub struct ProjectTarget {
    pub plan: Plan,
    pub digest: String,
    /// Its port, if that lives on a branch of its own. The target then builds that branch.
    pub fork: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct SyncStatus {
    /// When a sync last succeeded.
    pub at: Option<Millis>,
    /// Why the latest one did not.
    pub failure: Option<String>,
}

#[derive(Default)]
struct Caches {
    history: Option<Arc<History>>,
    board: Board,
    subjects: SubjectsByKind,
    /// By task.
    drafts: HashMap<i64, DraftState>,
    sync: SyncStatus,
}

impl Project {
    pub fn new(config: Config, mirror: PathBuf) -> Self {
        let target = |name: &String| {
            let plan = config.plan(name)?;
            let fork = plan.target.port.clone().filter(|port| config.ports[port].is_fork());
            Some((name.clone(), ProjectTarget { digest: plan.digest(), plan, fork }))
        };
        let targets = config.targets.keys().filter_map(target).collect();
        Self {
            config,
            mirror: Mirror::new(mirror),
            targets,
            syncing: Default::default(),
            uploading: Default::default(),
            latest_tests: Mutex::default(),
            disabled: Default::default(),
            pushed: Default::default(),
            regressions: Default::default(),
            caches: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.config.project.name
    }

    pub fn target(&self, name: &str) -> Result<&ProjectTarget> {
        self.targets.get(name).ok_or_else(|| self.unknown("target", name, self.targets.keys()))
    }

    pub fn port(&self, name: &str) -> Result<&PortConfig> {
        self.config.ports.get(name).ok_or_else(|| self.unknown("port", name, self.config.ports.keys()))
    }

    fn unknown<'a>(&self, kind: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
        Error::not_found(format!(
            "{} has no {kind} `{name}`; {}",
            self.name(),
            suggest(name, known.map(String::as_str))
        ))
    }

    /// The repository and the branch that a port lives on. `None` means upstream.
    pub fn source(&self, port: Option<&str>) -> (&str, &str) {
        let (project, port) = (&self.config.project, port.and_then(|port| self.config.ports.get(port)));
        match port.map(|port| (port.repo.as_deref(), port.branch.as_deref())) {
            Some((Some(repo), branch)) => (repo, branch.unwrap_or("HEAD")),
            Some((None, Some(branch))) => (&project.repo, branch),
            _ => (&project.repo, &project.branch),
        }
    }

    /// Reads the mirror on a thread where blocking is allowed.
    pub async fn read_repo<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Repo) -> std::result::Result<T, portbot_ledger::Error> + Send + 'static,
    ) -> anyhow::Result<T> {
        let path = self.mirror.path().to_owned();
        Ok(tokio::task::spawn_blocking(move || read(&Repo::open(path)?)).await??)
    }

    fn caches(&self) -> MutexGuard<'_, Caches> {
        self.caches.lock().expect("nothing panics while holding the caches")
    }

    /// `None` until the history has been read once.
    pub fn history(&self) -> Option<Arc<History>> {
        self.caches().history.clone()
    }

    pub fn require_history(&self) -> Result<Arc<History>> {
        self.history().ok_or_else(|| {
            let still_reading = || format!("the history of {} is still being read; try again in a moment", self.name());
            Error::unavailable(self.sync_status().failure.unwrap_or_else(still_reading))
        })
    }

    pub fn set_history(&self, history: Arc<History>) {
        self.caches().history = Some(history);
    }

    pub fn cached_board(&self) -> Board {
        self.caches().board.clone()
    }

    /// `board` must hold committed rows only.
    pub fn cache_board(&self, board: &Board) {
        let mut caches = self.caches();
        if board.is_newer_than(&caches.board) {
            caches.board = board.clone();
        }
    }

    pub fn subjects(&self) -> SubjectsByKind {
        self.caches().subjects.clone()
    }

    /// Gives what was there before.
    pub fn replace_subjects(&self, kind: TaskKind, subjects: Option<Arc<Subjects>>) -> Option<Arc<Subjects>> {
        let by_kind = &mut self.caches().subjects;
        match subjects {
            Some(subjects) => by_kind.insert(kind, subjects),
            None => by_kind.remove(&kind),
        }
    }

    pub fn draft(&self, task: i64) -> Option<DraftState> {
        self.caches().drafts.get(&task).copied()
    }

    pub fn set_draft(&self, task: i64, state: DraftState) {
        self.caches().drafts.insert(task, state);
    }

    pub fn set_drafts(&self, drafts: HashMap<i64, DraftState>) {
        self.caches().drafts = drafts;
    }

    pub fn sync_status(&self) -> SyncStatus {
        self.caches().sync.clone()
    }

    pub fn set_sync_status(&self, status: SyncStatus) {
        self.caches().sync = status;
    }
}
