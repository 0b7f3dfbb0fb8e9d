//! What the server must remember of a project's history, since its mirror is only a cache.

mod commits;
mod ledgers;
mod progress;

pub use commits::{CommitContent, StoredCommit};
pub use ledgers::LedgerRow;
pub use progress::SyncRow;
