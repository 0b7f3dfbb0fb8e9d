//! What a checkout's index holds beside plain files.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use portbot_model::Sha;

use super::submodules::Submodule;
use super::{Checkout, Repository};
use crate::stop::{OrInfra, Result, Stop};

#[derive(Default)]
pub struct Index {
    /// Each submodule's path and commit.
    pub gitlinks: Vec<(PathBuf, Sha)>,
    /// The blob of `.gitmodules`.
    pub gitmodules: Option<Sha>,
    /// Each `.gitattributes`, and its blob.
    attributes: Vec<(PathBuf, Sha)>,
}

impl Checkout<'_> {
    pub(super) fn index(&self, repository: &Repository) -> Result<Index> {
        let mut index = Index::default();
        let listing = repository.git(&["ls-files", "--stage", "-z"], self.abort)?;
        for (mode, id, path) in listing.split(|&byte| byte == 0).filter_map(entry) {
            if mode == b"160000" {
                index.gitlinks.push((path, id));
            } else if path.as_os_str() == ".gitmodules" {
                index.gitmodules = Some(id);
            } else if path.ends_with(".gitattributes") {
                index.attributes.push((path, id));
            }
        }
        Ok(index)
    }
}

fn entry(line: &[u8]) -> Option<(&[u8], Sha, PathBuf)> {
    let (mode, rest) = line.split_at_checked(6)?;
    let (id, rest) = rest.strip_prefix(b" ")?.split_at_checked(40)?;
    Some((mode, str::from_utf8(id).ok()?.parse().ok()?, OsStr::from_bytes(rest.strip_prefix(b" 0\t")?).into()))
}

/// Fails if the last checkout had other submodules or attributes. Git leaves the files of a submodule that has
/// gone, and the line endings of a file whose attributes alone have changed.
pub fn require_same_layout(repository: &Repository, index: &Index, submodules: &[Submodule]) -> Result<()> {
    let paths: Vec<_> = submodules.iter().map(|submodule| (&submodule.path, submodule.url.is_some())).collect();
    let (file, layout) = (repository.git_dir.join("layout"), format!("{paths:?} {:?}", index.attributes));
    match fs::read_to_string(&file) {
        Ok(last) if last == layout => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound => fs::write(file, layout).or_infra("record a checkout"),
        _ => Err(Stop::Infra("the set of submodules or a .gitattributes has changed".to_owned())),
    }
}
