//! `[[lists]]` and `[probes]`: where a project disables tests, and how often they are tried again.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::units::Interval;

words! {
    ListFormat { V8Status = "v8-status", ProblemList = "problemlist" }
}

/// A `[[lists]]` table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ListConfig {
    /// Globs for the lists, from the repository's root.
    pub files: Vec<String>,
    pub format: ListFormat,
    /// The suite that the lists are about. By default `NAME.status` is about `NAME`, and a ProblemList about any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suite: Option<String>,
    /// The only variant under which the lists count. With `*`, each file names its own, as `ProblemList-Xcomp.txt` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The lists count under each variant that has this text in its `flags` or its `env`, and under `variant`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flag: Option<String>,
}

/// The `[probes]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProbesConfig {
    pub enabled: bool,
    /// The pause between two probes of one target.
    pub every: Interval,
    /// How many passes in a row open a `re-enable` task.
    pub passes: u32,
}

impl Default for ProbesConfig {
    fn default() -> Self {
        Self { enabled: true, every: Interval::seconds(6 * 3600), passes: 3 }
    }
}
