//! `[ports.*]` and `[history]`: the backends, and how the project's commit messages read.

use serde::{Deserialize, Serialize};

use super::{Config, Mistake};

/// A `[ports.NAME]` table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PortConfig {
    /// Globs for the port's own files.
    pub files: Vec<String>,
    /// The ports whose changes this one must keep up with.
    pub follows: Vec<String>,
    pub owners: Vec<String>,
    /// The fork that the port lives on, if it is not upstream.
    pub repo: Option<String>,
    /// The branch that the port lives on, if it is not the project's.
    pub branch: Option<String>,
}

/// The `[history]` table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryConfig {}

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    for (name, port) in &config.ports {
        let key = |field| ["ports", name.as_str(), field];
        if port.files.is_empty() {
            let cure = format!("say which are its own, as in files = [\"src/**/{name}/**\"]");
            return Err(Mistake::new(key("files"), format!("port `{name}` has no files"), cure));
        }
        Mistake::check_globs(key("files"), &port.files)?;
        Mistake::check_names(key("follows"), "port", &port.follows, config.ports.keys())?;
        if port.follows.contains(name) {
            return Err(Mistake::new(key("follows"), format!("port `{name}` follows itself"), "name other ports only"));
        }
    }
    Ok(())
}
