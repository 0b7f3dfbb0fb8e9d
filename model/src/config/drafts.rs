//! `[drafts]`: what the server does with the ports that it writes.

use serde::Deserialize;

use super::{Config, Mistake};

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

pub(super) fn check(config: &Config) -> Result<(), Mistake> {
    let name = &config.drafts.push_ref;
    // A draft is never landed: it gets a ref of its own, or a review that nothing submits.
    let is_own = name.starts_with("refs/")
        && (name.contains("{task}") || (name.contains("{origin}") && name.contains("{port}")));
    let is_review = name.starts_with("refs/for/");
    if !(is_own || is_review) || name.split_once('%').is_some_and(|(_, options)| options.contains("submit")) {
        let cure = "write it whole, as in \"refs/heads/portbot/{port}/{origin}\" or \"refs/for/main\"";
        return Err(Mistake::new(
            ["drafts", "push_ref"],
            "`push_ref` is neither a ref for each draft nor a review",
            cure,
        ));
    }
    Ok(())
}
