//! What can go wrong while reading a repository.

use std::path::PathBuf;

use portbot_model::Sha;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {} as a git repository: {reason}", path.display())]
    Open { path: PathBuf, reason: String },
    #[error(
        "the repository names its objects by SHA-256, and Portbot reads only SHA-1; convert a copy with \
         `git fast-export --all` and `git fast-import`, into one made by `git init --object-format=sha1`"
    )]
    Sha256,
    #[error(
        "the repository is a partial clone ({filter}), which lacks the files of older commits; use a full clone, \
         or run `git config --unset {key}` and `git fetch --refetch` in it"
    )]
    PartialClone { key: String, filter: String },
    #[error("cannot run `git`, which is needed because this repository keeps its refs in a reftable; install it ({0})")]
    ReftableNeedsGit(std::io::Error),
    #[error("`{0}` names no commit in this repository; give a branch, a tag or a hash")]
    UnknownRevision(String),
    #[error("commit {0} is missing from the repository; fetch it again")]
    MissingCommit(Sha),
    #[error("the content of {path} at {} is missing from the repository; use a full clone", commit.short())]
    MissingContent { commit: Sha, path: String },
    #[error("git: {0}")]
    Git(String),
}

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::Git(cause.message().to_owned())
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
