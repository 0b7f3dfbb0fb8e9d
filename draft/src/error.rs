//! Why a draft cannot be made.

use portbot_model::Sha;

#[derive(Debug, thiserror::Error)]
pub enum DraftError {
    #[error("there is no port `{name}`; {hint}")]
    UnknownPort { name: String, hint: String },
    #[error("port `{port}` has no files at {}; draft onto a commit that has the port", onto.short())]
    NoFiles { port: String, onto: Sha },
    #[error("no commit here has the position r{0}; fetch the project's branch, or give a hash")]
    UnknownPosition(u32),
    #[error("both {} and {} have the position r{}; give the hash of one", .1.short(), .2.short(), .0)]
    AmbiguousPosition(u32, Sha, Sha),
    #[error("`{0}` cannot be the name of a branch")]
    BranchName(String),
    #[error("the branch `{0}` already exists and holds something else; delete it, or choose another name")]
    BranchExists(String),
    #[error(transparent)]
    Repo(#[from] portbot_git::Error),
}
