//! The configuration's top level, and its `[project]` table.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::artifacts::ArtifactsConfig;
use super::drafts::DraftsConfig;
use super::hooks::{PushHookConfig, WebhookConfig};
use super::lists::{ListConfig, ProbesConfig};
use super::ports::{HistoryConfig, PortConfig};
use super::steps::{SandboxConfig, StepConfig, SuiteConfig, VariantConfig};
use super::targets::{Target, TargetConfig};
use super::units::Interval;

/// A project's whole configuration, with its preset merged in and every reference checked.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub project: ProjectConfig,
    pub history: HistoryConfig,
    pub ports: BTreeMap<String, PortConfig>,
    pub targets: BTreeMap<String, TargetConfig>,
    pub prepare: Option<StepConfig>,
    pub build: Option<StepConfig>,
    pub tests: Vec<SuiteConfig>,
    pub variants: BTreeMap<String, VariantConfig>,
    pub sandbox: SandboxConfig,
    pub artifacts: ArtifactsConfig,
    pub lists: Vec<ListConfig>,
    pub probes: ProbesConfig,
    pub drafts: DraftsConfig,
    pub push_hook: Option<PushHookConfig>,
    pub webhooks: Vec<WebhookConfig>,
}

impl Config {
    pub fn target(&self, name: &str) -> Option<Target> {
        Some(self.targets.get(name)?.resolve(name, |port| self.ports.contains_key(port)))
    }
}

/// The `[project]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectConfig {
    pub name: String,
    /// A URL, or a path relative to the configuration file.
    pub repo: String,
    /// A branch, or any revision.
    pub branch: String,
    pub preset: Option<String>,
    /// The oldest commit to build. Without it, building starts at the tip that the server first sees.
    pub start: Option<String>,
    /// Debts from before this commit are hidden.
    pub baseline: Option<String>,
    pub poll: Interval,
    /// Where upstream shows a commit, with `{hash}` for its hash.
    pub commit_url: Option<String>,
}

impl Default for ProjectConfig {
    fn default() -> Self {
        Self {
            name: String::new(),
            repo: String::new(),
            branch: "HEAD".to_owned(),
            preset: None,
            start: None,
            baseline: None,
            poll: Interval::seconds(60),
            commit_url: None,
        }
    }
}
