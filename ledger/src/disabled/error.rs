//! What can go wrong while reading or editing the lists.

use portbot_model::Sha;
use portbot_results::lists::{EditError, ListError};

#[derive(Debug, thiserror::Error)]
pub enum ListsError {
    #[error(transparent)]
    Repo(#[from] portbot_git::Error),
    #[error("in `[[lists]]`: {0}")]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Unreadable(#[from] ListError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error("no list covers `{test}`; give its name as `portbot disabled` prints it, or choose among: {}", .lists.join(", "))]
    NoList { test: String, lists: Vec<String> },
    #[error("`{test}` could go into several lists; choose among: {}", .lists.join(", "))]
    SeveralLists { test: String, lists: Vec<String> },
    #[error("no file at {} matches `[[lists]]`; check its `files`", .0.short())]
    NoneFound(Sha),
}
