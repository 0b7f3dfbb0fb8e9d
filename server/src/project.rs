//! One project as this server holds it: its configuration, its mirror, and caches of what was derived.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use portbot_model::Millis;
use portbot_model::api::{DraftState, TaskKind};
use portbot_model::config::{Config, Plan, PortConfig};
use portbot_model::text::suggest;
use tokio_util::sync::CancellationToken;

use crate::disabled::DisabledCache;
use crate::drafts::LookedAt;
use crate::history::History;
use crate::latest::LatestCache;
use crate::run_list::RunLists;
use crate::tasks::{Board, IndexCache, Subjects, SubjectsByKind};
use crate::upstream::{Mirror, Progress};
use crate::views::blame::Blames;
use crate::views::diffs::Diffs;
use crate::{Error, Result, regressions};

pub struct Project {
    pub config: Config,
    pub mirror: Mirror,
    pub targets: BTreeMap<String, ProjectTarget>,
    /// Held for the length of a sync.
    pub syncing: tokio::sync::Mutex<Progress>,
    pub latest_tests: LatestCache,
    pub task_index: IndexCache,
    pub blames: Blames,
    pub diffs: Diffs,
    pub looked_at_drafts: LookedAt,
    pub run_lists: RunLists,
    pub disabled: DisabledCache,
    /// A hook has told of a push.
    pub pushed: tokio::sync::Notify,
    /// Some server has found that upstream moved.
    pub moved: tokio::sync::Notify,
    /// The server is stopping, or a reload has changed or removed the project.
    pub retired: CancellationToken,
    pub regressions: regressions::Cache,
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
    /// The kinds whose subjects changed while another server led.
    unannounced: BTreeSet<TaskKind>,
    /// By task.
    drafts: HashMap<i64, DraftState>,
    sync: SyncStatus,
}

impl Project {
    pub fn new(config: Config, mirror: PathBuf, retired: CancellationToken) -> Self {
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
            latest_tests: Mutex::default(),
            task_index: Mutex::default(),
            blames: Default::default(),
            looked_at_drafts: Default::default(),
            diffs: Default::default(),
            run_lists: Default::default(),
            disabled: Default::default(),
            pushed: Default::default(),
            moved: Default::default(),
            retired,
            regressions: Default::default(),
            caches: Mutex::default(),
        }
    }

    /// Takes over the ledger of the same project under its last configuration, if that makes no difference to it.
    pub fn in_place_of(self, old: Option<&Self>) -> Self {
        fn basis(Config { project, ports, history, .. }: &Config) -> impl PartialEq {
            (&project.repo, &project.branch, &project.start, &project.baseline, ports, history)
        }
        if let Some(old) = old.filter(|old| basis(&old.config) == basis(&self.config)) {
            let (new, old) = (&mut *self.caches(), old.caches());
            (new.history, new.board, new.sync) = (old.history.clone(), old.board.clone(), old.sync.clone());
        }
        self
    }

    pub fn name(&self) -> &str {
        &self.config.project.name
    }

    pub fn target(&self, name: &str) -> Result<&ProjectTarget> {
        self.targets.get(name).ok_or_else(|| self.unknown("target", name, self.targets.keys()))
    }

    /// Fails for a filter that names a target which the project lacks.
    pub fn check_target(&self, name: Option<&str>) -> Result<()> {
        name.map_or(Ok(()), |name| self.target(name).map(drop))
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

    pub fn is_announced(&self, kind: TaskKind) -> bool {
        !self.caches().unannounced.contains(&kind)
    }

    pub fn set_announced(&self, kind: TaskKind, is_announced: bool) {
        let unannounced = &mut self.caches().unannounced;
        let _ = if is_announced { unannounced.remove(&kind) } else { unannounced.insert(kind) };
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
