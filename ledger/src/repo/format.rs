//! Which kinds of repository can be read.

use std::path::Path;
use std::sync::Once;

use git2::{Repository, RepositoryOpenFlags};

use super::Repo;
use crate::error::{Error, Result};

/// They change where refs are, or promise objects that are absent. Objects are read as ever.
const EXTENSIONS: [&str; 3] = ["refstorage", "partialclone", "relativeworktrees"];

pub(super) fn open(path: &Path) -> Result<Repository> {
    static ACCEPT_EXTENSIONS: Once = Once::new();
    ACCEPT_EXTENSIONS.call_once(|| {
        #[expect(unsafe_code, reason = "libgit2 has no other way to open a repository with a reftable")]
        // SAFETY: libgit2 reads this setting only as it opens a repository, and every opening waits for the `Once`.
        unsafe { git2::opts::set_extensions(&EXTENSIONS) }.expect("the names are valid");
    });
    Repository::open_ext(path, RepositoryOpenFlags::CROSS_FS, [""; 0]).map_err(|cause| {
        match cause.message().contains("'sha256'") {
            true => Error::Sha256,
            false => Error::Open { path: path.to_owned(), cause },
        }
    })
}

impl Repo {
    /// Fails for a partial clone that has left out the contents of older commits, and not only a few large files.
    pub fn require_contents(&self) -> Result<()> {
        let config = self.git.config()?;
        let mut filters = config.entries(Some(r"^remote\..*\.partialclonefilter$"))?;
        while let Some(entry) = filters.next().transpose()? {
            let [key, filter] = [entry.name_bytes(), entry.value_bytes()].map(String::from_utf8_lossy);
            if !filter.starts_with("blob:limit=") {
                return Err(Error::PartialClone { key: key.into_owned(), filter: filter.into_owned() });
            }
        }
        Ok(())
    }
}
