//! `[checkout]`: what a worker puts into a build tree before the first step.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::ConfigProblem;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckoutConfig {
    /// The name of the checkout's folder.
    pub folder: String,
    /// Whether steps see the commit's ancestors and the repository's tags.
    pub history: bool,
    /// Globs for the files and folders to leave out.
    pub exclude: Vec<String>,
}

impl Default for CheckoutConfig {
    fn default() -> Self {
        Self { folder: "source".to_owned(), history: false, exclude: Vec::new() }
    }
}

impl CheckoutConfig {
    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// git's patterns for a sparse checkout. `None` if nothing is left out.
    pub fn sparse_patterns(&self) -> Option<String> {
        let lines = String::from_iter(self.exclude.iter().map(|glob| format!("!/{}\n", glob.trim_start_matches("./"))));
        (!lines.is_empty()).then(|| format!("/*\n{lines}"))
    }

    pub(super) fn check_excluded(&self) -> Result<(), ConfigProblem> {
        let key = ["checkout", "exclude"];
        for (index, glob) in self.exclude.iter().enumerate() {
            let path = glob.trim_start_matches("./");
            let is_inside = path.trim_end_matches('/').split('/').all(|part| !["", ".", ".."].contains(&part));
            let (problem, hint) = if !is_inside {
                ("this is no path inside the checkout", "write it as in \"test/fuzz\"")
            } else if path.starts_with('!') || path.contains(['{', '\n', '\r', '\0']) {
                ("`exclude` takes no `!`, `{a,b}` or line break", "give each path to leave out as an item of its own")
            } else {
                continue;
            };
            return Err(ConfigProblem::new(key, problem, hint).at(index));
        }
        ConfigProblem::check_globs(key, &self.exclude)
    }
}
