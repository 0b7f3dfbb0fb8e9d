//! `portbot.toml`: one project's repository, ports, targets and steps.

mod bounds;
mod drafts;
mod hooks;
mod lists;
mod mistakes;
mod plan;
mod ports;
mod read;
mod steps;
mod targets;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use bounds::{Bounds, Size};
pub use drafts::*;
pub use hooks::{PushHookConfig, WebhookConfig};
pub use lists::*;
pub use mistakes::Mistake;
pub use plan::{Plan, Step, Suite, Variant};
pub use ports::*;
pub use read::{ConfigError, MAX_CONFIG_BYTES, PRESETS};
pub use steps::{LinePatterns, ReportFormat, SandboxConfig, StepConfig, SuiteConfig, VariantConfig};
pub use targets::{BUILT_IN_TARGETS, Target, TargetConfig};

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
    pub lists: Vec<ListConfig>,
    pub probes: ProbesConfig,
    pub drafts: DraftsConfig,
    pub push_hook: Option<PushHookConfig>,
    pub webhooks: Vec<WebhookConfig>,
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

/// A length of time, written `"90s"` or `"1h 30m"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, utoipa::ToSchema)]
#[schema(value_type = String, example = "90s")]
pub struct Interval(pub Duration);

impl Interval {
    /// Far beyond any sensible setting, and far below where clock arithmetic overflows.
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn millis(self) -> crate::Millis {
        self.0.as_millis() as crate::Millis
    }

    fn scaled(self, factor: f64) -> Self {
        Self(Duration::from_millis(self.0.mul_f64(factor).min(Self::LONGEST).as_millis() as u64))
    }
}

impl std::fmt::Display for Interval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl std::str::FromStr for Interval {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(duration) if !duration.is_zero() && duration <= Self::LONGEST => Ok(Self(duration)),
            Ok(_) => Err(format!("`{text}` is out of range; give a time above zero and of at most a year")),
            Err(_) => Err(format!("`{text}` is not a length of time; write it with a unit, as in \"90s\" or \"10m\"")),
        }
    }
}

impl Serialize for Interval {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Interval {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let unquoted = |_| serde::de::Error::custom("write a length of time in quotes, as in \"90s\" or \"10m\"");
        String::deserialize(deserializer).map_err(unquoted)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests;
