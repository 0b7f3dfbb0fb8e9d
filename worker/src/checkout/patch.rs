//! Applies a try's patch to a checkout.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Checkout, Repository, git};
use crate::error::{JobError, OrInfra, Result};
use crate::fs::{real_folder, remove};

/// A patch that applies to the commit, and that needs nothing fetched.
pub struct Patch {
    /// The files that it changes, adds or removes.
    pub files: Vec<PathBuf>,
    removed_submodules: BTreeSet<PathBuf>,
}

impl Checkout<'_> {
    /// Finds out what a patch would do, and leaves the files as they are.
    pub fn inspect(&self, patch: &str) -> Result<Patch> {
        let project = self.project();
        let patched = Repository { index: project.git_dir.join("patched-index"), ..self.project() };
        fs::copy(&project.index, &patched.index).or_infra("copy git's index")?;
        self.save(patch)?;
        self.git_apply(&patched, &["--cached"])?;
        let submodules = |repository| self.submodules(repository, &self.index(repository)?);
        let before = submodules(&project)?;
        let after = submodules(&patched)?;
        if let Some(moved) = after.iter().find(|submodule| submodule.url.is_some() && !before.contains(submodule)) {
            return Err(JobError::NeedsConsent(format!(
                "the patch adds or moves the submodule {}",
                moved.path.display()
            )));
        }
        let removed = before.into_iter().filter(|old| old.url.is_some() && !after.contains(old));
        let names = patched.git(&["diff-index", "--cached", "--name-only", "-z", "HEAD"], self.abort)?;
        let names = names.split(|&byte| byte == 0).filter(|name| !name.is_empty());
        Ok(Patch {
            files: names.map(|name| OsStr::from_bytes(name).into()).collect(),
            removed_submodules: removed.map(|submodule| submodule.path).collect(),
        })
    }

    /// Applies the patch to the files as they are now, which a step may have changed since [`Self::inspect`].
    pub fn apply(&self, patch: &Patch) -> Result<()> {
        let project = self.project();
        for path in &patch.removed_submodules {
            let emptied = real_folder(&project.work_tree, path).and_then(|it| remove(&it).and(fs::create_dir(it)));
            emptied.or_infra(format_args!("remove the submodule {}", path.display()))?;
        }
        self.git_apply(&project, &[])?;
        self.git_apply(&project, &["--cached"])?;
        self.copy_index(&project).or_infra("copy git's index")
    }

    /// Applies a patch to a checkout that no step has touched, before its submodules are fetched.
    pub(super) fn apply_first(&self, patch: &str) -> Result<()> {
        self.log.note("applying the patch, which an admin has allowed to use the network");
        self.save(patch)?;
        self.git_apply(&self.project(), &["--index"])
    }

    fn patch_file(&self) -> PathBuf {
        self.project().git_dir.join("try.patch")
    }

    fn save(&self, patch: &str) -> Result<()> {
        let patch = BASE64_STANDARD.decode(patch);
        let patch = patch.map_err(|error| JobError::Build(format!("the patch is not in base64: {error}")))?;
        fs::write(self.patch_file(), patch).or_infra("save the patch")
    }

    fn git_apply(&self, repository: &Repository, options: &[&str]) -> Result<()> {
        let mut command = repository.command();
        // git 2.47 crashes if this is set while it patches files without the index.
        command.env_remove("GIT_ATTR_SOURCE");
        command.args(["apply", "--whitespace=nowarn"]).args(options).arg(self.patch_file());
        match git::run(command, self.abort) {
            Err(JobError::Infra(why)) => Err(JobError::Build(format!("the patch does not apply: {why}"))),
            done => done.map(drop),
        }
    }
}
