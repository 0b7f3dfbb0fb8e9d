//! The parts of a cherry-pick: telling that two commits make the same change, and merging one file.

use git2::{MergeFileInput, MergeFileOptions, Oid};
use portbot_model::Sha;

use crate::error::Result;
use crate::repo::Repo;

/// What `git patch-id` gives: a digest of a change, without its line numbers and white space.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PatchId(Oid);

impl Repo {
    /// Of the change against the commit's first parent.
    pub fn patch_id(&self, commit: Sha) -> Result<PatchId> {
        let commit = self.commit(commit)?;
        let parent = commit.parents.first().map(|&parent| self.commit(parent)).transpose()?;
        let old = parent.map(|parent| self.git.find_tree(parent.tree.0)).transpose()?;
        let new = self.git.find_tree(commit.tree.0)?;
        Ok(PatchId(self.git.diff_tree_to_tree(old.as_ref(), Some(&new), None)?.patchid(None)?))
    }
}

/// Makes the change from `base` to `theirs` in `ours`, which must all be text. A conflict's markers get the two labels.
pub fn merge_text([base, ours, theirs]: [&[u8]; 3], [our_label, their_label]: [&str; 2]) -> Result<Vec<u8>> {
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text);
        input
    });
    let mut options = MergeFileOptions::new();
    options.our_label(our_label).their_label(their_label);
    let merged = git2::merge_file(&base, &ours, &theirs, Some(&mut options))?;
    Ok(merged.content().to_vec())
}
