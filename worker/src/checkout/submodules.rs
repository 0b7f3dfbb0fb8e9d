//! Checks out submodules the way the project itself is.
//!
//! `git submodule update` would read git folders that a step can replace, and run their hooks.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use portbot_model::Sha;
use sha2::{Digest, Sha256};

use super::index::Index;
use super::{Checkout, Remote, Repository};
use crate::error::{JobError, OrInfra, Result};
use crate::fs::real_folder;

const MAX_NESTING: usize = 8;

#[derive(PartialEq, Eq)]
pub struct Submodule {
    pub path: PathBuf,
    commit: Sha,
    /// `None` if `.gitmodules` does not list the submodule, or turns it off.
    pub url: Option<String>,
}

impl Checkout<'_> {
    pub(super) fn submodules(&self, parent: &Repository, index: &Index) -> Result<Vec<Submodule>> {
        let mut urls = BTreeMap::new();
        if let Some(blob) = index.gitmodules.filter(|_| !index.gitlinks.is_empty()) {
            let settings = parent.git(&["config", "--null", "--list", "--blob", &blob.to_string()], self.abort);
            urls = match settings {
                Err(JobError::Infra(why)) => return Err(JobError::Build(format!("cannot read .gitmodules: {why}"))),
                settings => urls_by_path(&String::from_utf8_lossy(&settings?)),
            };
        }
        let submodule = |(path, commit): (PathBuf, Sha)| Submodule { url: urls.remove(&path), path, commit };
        Ok(index.gitlinks.iter().cloned().map(submodule).collect())
    }

    pub(super) fn update_submodules(&self, parent: &Repository, parent_url: &str, nesting: usize) -> Result<()> {
        let index = self.index(parent)?;
        let submodules = self.submodules(parent, &index)?;
        require_same_layout(parent, &index, &submodules)?;
        if nesting == MAX_NESTING && !submodules.is_empty() {
            return Err(JobError::Build(format!("submodules are nested more than {MAX_NESTING} deep")));
        }
        for Submodule { path, commit, url } in submodules {
            let Some(url) = url else {
                self.log.note(&format!(
                    "submodule {} is skipped: .gitmodules does not list it, or turns it off",
                    path.display()
                ));
                continue;
            };
            let url = resolve(&url, parent_url);
            self.log.note(&format!("submodule {} at {}", path.display(), commit.short()));
            let name = hex::encode(&Sha256::digest(path.as_os_str().as_bytes())[..8]);
            let submodule = Repository::new(
                parent.git_dir.join("modules").join(name),
                real_folder(&parent.work_tree, &path).or_infra(format_args!("make {}", path.display()))?,
            );
            self.switch(&submodule, commit, || self.fetch_submodule(&url, commit))?;
            self.update_submodules(&submodule, &url, nesting + 1)?;
            self.copy_git_folder(&submodule, commit)?;
        }
        Ok(())
    }

    fn fetch_submodule(&self, url: &str, commit: Sha) -> Result<()> {
        let is_hidden = |path: &Path| path.canonicalize().is_ok_and(|it| self.hidden.iter().any(|h| it.starts_with(h)));
        // A submodule may be a local path only if the project itself is one.
        let may_be_local = local_path(&self.lease.upstream).and(local_path(url)).is_some_and(|path| !is_hidden(path));
        let file = if may_be_local { "always" } else { "never" };
        let settings = [
            ("protocol.allow", "never"),
            ("protocol.file.allow", file),
            ("protocol.git.allow", "always"),
            ("protocol.http.allow", "always"),
            ("protocol.https.allow", "always"),
            ("protocol.ssh.allow", "always"),
        ];
        let remote = Remote { url, settings: &settings };
        match self.store.fetch(&remote, commit, self.abort) {
            Err(JobError::Infra(_)) => self.store.fetch_branches(&remote, commit, self.abort),
            done => done,
        }
    }
}

/// Fails if the last checkout had other submodules or attributes, which forces a clean checkout. Otherwise git would
/// leave the files of a removed submodule, and would not convert the line endings of unchanged files.
fn require_same_layout(repository: &Repository, index: &Index, submodules: &[Submodule]) -> Result<()> {
    let paths: Vec<_> = submodules.iter().map(|submodule| (&submodule.path, submodule.url.is_some())).collect();
    let file = repository.git_dir.join("layout");
    let layout = format!("{paths:?} {:?}", index.attributes);
    match fs::read_to_string(&file) {
        Ok(last) if last == layout => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => fs::write(file, layout).or_infra("record a checkout"),
        _ => Err(JobError::Infra("the set of submodules or a .gitattributes has changed".to_owned())),
    }
}

fn local_path(url: &str) -> Option<&Path> {
    Some(Path::new(url.strip_prefix("file://").unwrap_or(url))).filter(|path| path.is_absolute())
}

/// Reads `git config --null --list`, leaving out submodules that ask not to be updated.
fn urls_by_path(settings: &str) -> BTreeMap<PathBuf, String> {
    let settings: BTreeMap<&str, &str> = settings.split('\0').filter_map(|entry| entry.split_once('\n')).collect();
    let submodule = |(key, path): (&&str, &&str)| {
        let setting = |name: &str| settings.get(&*format!("{}.{name}", key.strip_suffix(".path")?)).copied();
        let url = setting("url").filter(|_| setting("update") != Some("none"))?;
        Some((PathBuf::from(path), url.to_owned()))
    };
    settings.iter().filter_map(submodule).collect()
}

/// A URL that begins with `./` or `../` is relative to the parent's, as if that were a folder.
fn resolve(url: &str, parent: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.to_owned();
    }
    let mut base = format!("{}/", parent.trim_end_matches('/'));
    let mut rest = url;
    while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
        if step == ".." {
            base.truncate(base.trim_end_matches('/').rfind(['/', ':']).map_or(0, |separator| separator + 1));
        }
        rest = after;
    }
    base + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_urls_follow_the_parent() {
        assert_eq!(resolve("../lib.git", "https://example.org/team/jit.git/"), "https://example.org/team/lib.git");
        assert_eq!(resolve("../../other/lib", "git@example.org:team/jit"), "git@example.org:other/lib");
        assert_eq!(resolve("../lib", "example.org:jit"), "example.org:lib");
        assert_eq!(resolve("../lib", "/src/jit/.git"), "/src/jit/lib");
        assert_eq!(resolve("./lib", "/src/jit"), "/src/jit/lib");
        assert_eq!(resolve("https://example.org/lib", "/src/jit"), "https://example.org/lib");
    }
}
