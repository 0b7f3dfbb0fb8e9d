//! `[artifacts]`: which files are kept of a job. It is no part of a plan, so a change to it rebuilds nothing.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::problem::ConfigProblem;
use super::units::Size;

words! {
    KeepWhen { Failure = "failure", Always = "always" }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactsConfig {
    /// Globs, relative to the checkout.
    pub files: Vec<String>,
    pub when: KeepWhen,
    /// Of all the files of one job, cores included.
    #[schema(value_type = String, example = "1073741824 B")]
    pub max_size: Size,
}

impl Default for ArtifactsConfig {
    fn default() -> Self {
        Self { files: Vec::new(), when: KeepWhen::Failure, max_size: Size(2 << 30) }
    }
}

impl ArtifactsConfig {
    pub(super) fn check(&self) -> Result<(), ConfigProblem> {
        let key = ["artifacts", "files"];
        let leaves = |glob: &String| glob.starts_with('/') || glob.split('/').any(|part| part == "..");
        if let Some(index) = self.files.iter().position(leaves) {
            let hint = "give a path inside it, and have the step copy the file there";
            return Err(ConfigProblem::new(key, "this path leaves the checkout", hint).at(index));
        }
        ConfigProblem::check_globs(key, &self.files)
    }
}
