//! `[drafts]`: what the server does with the ports that it writes.

use serde::Deserialize;

/// The `[drafts]` table.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DraftsConfig {
    pub enabled: bool,
    /// A repository that passing drafts are pushed to.
    pub push_repo: Option<String>,
    /// The ref that they are pushed to, with `{port}`, `{origin}` and `{task}` filled in.
    pub push_ref: String,
}

impl Default for DraftsConfig {
    fn default() -> Self {
        Self { enabled: true, push_repo: None, push_ref: "refs/heads/portbot/{port}/{origin}".to_owned() }
    }
}
