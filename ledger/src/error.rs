//! What can go wrong while reading a repository.

use std::path::PathBuf;

use portbot_model::Sha;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot open {} as a git repository: {}", path.display(), cause.message())]
    Open { path: PathBuf, cause: git2::Error },
    #[error("`{0}` names no commit in this repository; give a branch, a tag or a hash")]
    UnknownRevision(String),
    #[error("commit {0} is missing from the repository; fetch it again")]
    MissingCommit(Sha),
    #[error("the content of {path} at {} is missing from the repository; use a full clone", commit.short())]
    MissingContent { commit: Sha, path: String },
    #[error("git: {}", .0.message())]
    Git(git2::Error),
}

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Self::Git(cause)
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
