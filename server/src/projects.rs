//! Projects as their configuration describes them. Nothing here changes while the server runs.
//!
//! Each branch is a [`Project`] of its own, with its own features and its own key in the store.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::api::{Event, EventKind};
use portbot_model::config::{Config, Plan, PortConfig, branch_key, split_branch_key};
use portbot_model::text::suggest;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::base::{Error, Result};

pub struct Project {
    pub config: Config,
    key: String,
    /// `None` for the default branch.
    pub branch: Option<Branch>,
    pub targets: BTreeMap<String, ProjectTarget>,
    /// Whether new commits are built unasked. `portbot run` builds only what it names.
    pub is_followed: bool,
    /// Cancelled when a reload changes or removes the project, and when the server stops.
    pub retired: CancellationToken,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub name: String,
    /// A glob matched it once, and upstream no longer has it.
    pub is_deleted: bool,
}

pub struct ProjectTarget {
    pub plan: Plan,
    pub digest: String,
    /// Its port, if that lives on a branch of its own. The target then builds that branch.
    pub fork: Option<String>,
}

impl Project {
    pub fn new(config: Config, branch: Option<Branch>, is_followed: bool, retired: CancellationToken) -> Self {
        let target = |name: &String| {
            let plan = config.plan(name)?;
            let fork = plan.target.port.clone().filter(|port| config.ports[port].is_fork());
            Some((name.clone(), ProjectTarget { digest: plan.digest(), plan, fork }))
        };
        let targets = config.targets.keys().filter_map(target).collect();
        let key = branch_key(&config.project.name, branch.as_ref().map(|branch| branch.name.as_str()));
        Self { config, key, branch, targets, is_followed, retired }
    }

    /// A digest of the repositories and branches that it follows. A ledger of any others says nothing about it.
    pub fn sources_digest(&self) -> String {
        let forks = self.config.ports.iter().filter(|(_, port)| port.is_fork()).map(|(name, _)| Some(name.as_str()));
        let sources = Vec::from_iter([None].into_iter().chain(forks).map(|port| (port, self.source(port))));
        hex::encode(&Sha256::digest(serde_json::json!(sources).to_string())[..12])
    }

    /// What the store and messages call it: `jit`, or `jit@release-1.0` for a branch other than the default one.
    pub fn name(&self) -> &str {
        &self.key
    }

    /// The `project` of the API's answers, which all branches share.
    pub fn project_name(&self) -> &str {
        &self.config.project.name
    }

    /// The `branch` of the API's answers.
    pub fn branch_name(&self) -> &str {
        self.other_branch().unwrap_or(&self.config.project.branch)
    }

    /// `None` for the default branch.
    pub fn other_branch(&self) -> Option<&str> {
        self.branch.as_ref().map(|branch| branch.name.as_str())
    }

    pub fn is_deleted(&self) -> bool {
        self.branch.as_ref().is_some_and(|branch| branch.is_deleted)
    }

    /// Completes a stored event of any of the project's branches. `self` is the default one.
    pub fn present(&self, event: Event) -> Event {
        match event.branch.as_str() {
            "" => Event { branch: self.branch_name().to_owned(), ..event },
            // Its text names the branch already.
            _ if event.kind == EventKind::BranchMoved => event,
            branch => Event { text: format!("On {branch}: {}", event.text), ..event },
        }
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

    /// The ports whose `owners` name this person.
    pub fn ports_of(&self, name: &str) -> Vec<String> {
        self.config.ports.iter().filter(|(_, port)| port.is_owned_by(name)).map(|(port, _)| port.clone()).collect()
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
        let project = &self.config.project;
        let port = port.and_then(|port| self.config.ports.get(port));
        match port.map(|port| (port.repo.as_deref(), port.branch.as_deref())) {
            Some((Some(repo), branch)) => (repo, branch.unwrap_or("HEAD")),
            Some((None, Some(branch))) => (&project.repo, branch),
            _ => (&project.repo, &project.branch),
        }
    }
}

/// The projects of one configuration. A reload replaces the whole set.
#[derive(Default)]
pub struct Projects {
    /// By [`Project::name`].
    pub by_name: BTreeMap<String, Arc<Project>>,
    /// Cancelled by the next reload, and when the server stops.
    pub replaced: CancellationToken,
}

impl Projects {
    pub fn get(&self, name: &str) -> Result<&Arc<Project>> {
        let (project, branch) = split_branch_key(name);
        self.by_name.get(name).map_or_else(|| self.find(project, branch), Ok)
    }

    /// A project's branch, or else its default one.
    pub fn find(&self, project: &str, branch: Option<&str>) -> Result<&Arc<Project>> {
        let known = || self.by_name.values().filter(|it| it.branch.is_none()).map(|it| it.name());
        let unknown = || Error::not_found(format!("there is no project `{project}`; {}", suggest(project, known())));
        let default = self.by_name.get(project).filter(|it| it.branch.is_none()).ok_or_else(unknown)?;
        let Some(branch) = branch.filter(|name| !name.is_empty() && !default.config.is_default_branch(name)) else {
            return Ok(default);
        };
        self.by_name.get(&branch_key(project, Some(branch))).ok_or_else(|| {
            let known = Vec::from_iter(self.branches(project).map(|it| it.branch_name())).join(", ");
            Error::not_found(format!("{project} has no branch `{branch}`; use one of: {known}"))
        })
    }

    /// The default one first.
    pub fn branches<'a>(&'a self, project: &str) -> impl Iterator<Item = &'a Arc<Project>> {
        self.by_name.values().filter(move |it| it.project_name() == project)
    }

    pub fn target(&self, project: &str, target: &str) -> Result<&ProjectTarget> {
        self.get(project)?.target(target)
    }
}
