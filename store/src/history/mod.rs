//! What the server must remember of a project's history, since its mirror is only a cache.

mod commits;
mod progress;

pub use commits::{CommitContent, StoredCommit};
pub use progress::SyncRow;
