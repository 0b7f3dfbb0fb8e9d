//! Opens a repository with libgit2.

use std::path::Path;
use std::sync::Once;

use git2::{Repository, RepositoryOpenFlags};

use crate::error::{Error, Result};

/// Repository extensions that libgit2 refuses by default. None of them changes how an object is read.
const EXTENSIONS: [&str; 3] = ["refstorage", "partialclone", "relativeworktrees"];

pub(crate) fn open(path: &Path) -> Result<Repository> {
    static ACCEPT_EXTENSIONS: Once = Once::new();
    ACCEPT_EXTENSIONS.call_once(|| {
        #[expect(unsafe_code, reason = "libgit2 has no other way to open a repository with a reftable")]
        // SAFETY: libgit2 reads this setting only while it opens a repository, and every open waits for this `Once`.
        unsafe { git2::opts::set_extensions(&EXTENSIONS) }.expect("the names are valid");
    });
    // Hashing every object again as it is read would double the time of a scan. `git log` does not do it either.
    git2::opts::strict_hash_verification(false);
    // `Repo` has its own object cache, which also holds blobs.
    git2::opts::enable_caching(false);
    Repository::open_ext(path, RepositoryOpenFlags::CROSS_FS, [""; 0]).map_err(|cause| {
        match cause.message().contains("'sha256'") {
            true => Error::Sha256,
            false => Error::Open { path: path.to_owned(), reason: cause.message().to_owned() },
        }
    })
}
