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

impl DraftsConfig {
    /// Adapts `push_ref` to a branch other than the default one.
    pub(super) fn push_onto(&mut self, branch: &str) {
        let is_for_gerrit = self.push_ref.starts_with("refs/for/");
        if is_for_gerrit && branch.contains(['%', '{']) {
            // The rest of the name would be read as options such as `submit`, or as a field.
            self.push_repo = None;
        } else if is_for_gerrit {
            let options = self.push_ref.find('%').map_or("", |at| &self.push_ref[at..]);
            self.push_ref = format!("refs/for/{branch}{options}");
        } else if !self.push_ref.contains("{task}") {
            // Two branches can owe the same origin.
            self.push_ref += "-{task}";
        }
    }
}

impl Default for DraftsConfig {
    fn default() -> Self {
        Self { enabled: true, push_repo: None, push_ref: "refs/heads/portbot/{port}/{origin}".to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::DraftsConfig;

    #[test]
    fn a_branchs_name_adds_no_option_to_a_push() {
        let pushed = |branch| {
            let mut drafts =
                DraftsConfig { enabled: true, push_repo: Some("gerrit".into()), push_ref: "refs/for/main%wip".into() };
            drafts.push_onto(branch);
            drafts.push_repo.map(|_| drafts.push_ref)
        };
        assert_eq!(pushed("release-1").as_deref(), Some("refs/for/release-1%wip"));
        assert_eq!(pushed("release-1%submit"), None);
    }
}
