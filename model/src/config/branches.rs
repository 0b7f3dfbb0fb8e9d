//! `[[branches]]`: the branches that a project has besides its default one, and the configuration of each.

use std::collections::BTreeSet;

use globset::GlobBuilder;
use serde::Deserialize;

/// The most branches that one project can have besides its default one.
pub const MAX_BRANCHES: usize = 64;
pub const MAX_BRANCH_NAME_BYTES: usize = 100;

/// A `[[branches]]` table.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BranchConfig {
    /// A branch's name, or a glob for several.
    pub name: String,
    /// The repository that has it, if that is not the project's.
    pub repo: Option<String>,
    /// What that repository calls it, if not `name`.
    pub branch: Option<String>,
    /// Without it, all of the project's.
    pub targets: Option<BTreeSet<String>>,
    pub start: Option<String>,
    pub baseline: Option<String>,
}

impl BranchConfig {
    pub fn is_glob(&self) -> bool {
        self.name.contains(['*', '?', '[', '{'])
    }

    /// The names among `branches` that the table stands for.
    pub fn matching<'a>(&self, branches: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let Ok(glob) = GlobBuilder::new(&self.name).literal_separator(true).build() else { return Vec::new() };
        let glob = glob.compile_matcher();
        branches.into_iter().filter(|name| name.len() <= MAX_BRANCH_NAME_BYTES && glob.is_match(name)).collect()
    }
}

/// The name under which a branch's jobs, tasks and events are stored. For the default branch that is the project's own.
pub fn branch_key(project: &str, branch: Option<&str>) -> String {
    branch.map_or_else(|| project.to_owned(), |branch| format!("{project}@{branch}"))
}

/// The reverse of [`branch_key`]. A project's name has no `@`.
pub fn split_branch_key(key: &str) -> (&str, Option<&str>) {
    key.split_once('@').map_or((key, None), |(project, branch)| (project, Some(branch)))
}
