//! Reads the submodules, the attribute files and the excluded files from a checkout's index.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use portbot_model::Sha;

use super::{Checkout, Repository};
use crate::error::Result;

#[derive(Default)]
pub struct Index {
    /// Each submodule's path and commit.
    pub gitlinks: Vec<(PathBuf, Sha)>,
    /// The blob of `.gitmodules`.
    pub gitmodules: Option<Sha>,
    /// Each `.gitattributes`, and its blob.
    pub attributes: Vec<(PathBuf, Sha)>,
    /// The files and submodules that are not checked out.
    pub excluded: HashSet<PathBuf>,
}

impl Checkout<'_> {
    pub(super) fn index(&self, repository: &Repository) -> Result<Index> {
        let mut index = Index::default();
        let listing = repository.git(&["ls-files", "--stage", "-t", "-z"], self.abort)?;
        for (tag, line) in listing.split(|&byte| byte == 0).filter_map(|line| line.split_at_checked(2)) {
            let Some((mode, id, path)) = entry(line) else { continue };
            let is_excluded = tag == b"S ";
            if is_excluded {
                index.excluded.insert(path.clone());
            }
            if mode == b"160000" && !is_excluded {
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
