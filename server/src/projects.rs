//! Projects as their configuration describes them. Nothing here changes while the server runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use portbot_model::config::{Config, Plan, PortConfig};
use portbot_model::text::suggest;
use sha2::{Digest, Sha256};
use tokio_util::sync::CancellationToken;

use crate::base::{Error, Result};

pub struct Project {
    pub config: Config,
    pub targets: BTreeMap<String, ProjectTarget>,
    /// Whether new commits are built unasked. `portbot run` builds only what it names.
    pub is_followed: bool,
    /// Cancelled when a reload changes or removes the project, and when the server stops.
    pub retired: CancellationToken,
}

pub struct ProjectTarget {
    pub plan: Plan,
    pub digest: String,
    /// Its port, if that lives on a branch of its own. The target then builds that branch.
    pub fork: Option<String>,
}

impl Project {
    pub fn new(config: Config, is_followed: bool, retired: CancellationToken) -> Self {
        let target = |name: &String| {
            let plan = config.plan(name)?;
            let fork = plan.target.port.clone().filter(|port| config.ports[port].is_fork());
            Some((name.clone(), ProjectTarget { digest: plan.digest(), plan, fork }))
        };
        let targets = config.targets.keys().filter_map(target).collect();
        Self { config, targets, is_followed, retired }
    }

    /// A digest of the repositories and branches that it follows. A ledger of any others says nothing about it.
    pub fn sources_digest(&self) -> String {
        let forks = self.config.ports.iter().filter(|(_, port)| port.is_fork()).map(|(name, _)| Some(name.as_str()));
        let sources = Vec::from_iter([None].into_iter().chain(forks).map(|port| (port, self.source(port))));
        hex::encode(&Sha256::digest(serde_json::json!(sources).to_string())[..12])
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
    pub by_name: BTreeMap<String, Arc<Project>>,
    /// Cancelled by the next reload, and when the server stops.
    pub replaced: CancellationToken,
}

impl Projects {
    pub fn get(&self, name: &str) -> Result<&Arc<Project>> {
        let known = || self.by_name.keys().map(String::as_str);
        let unknown = || Error::not_found(format!("there is no project `{name}`; {}", suggest(name, known())));
        self.by_name.get(name).ok_or_else(unknown)
    }

    pub fn target(&self, project: &str, target: &str) -> Result<&ProjectTarget> {
        self.get(project)?.target(target)
    }
}
