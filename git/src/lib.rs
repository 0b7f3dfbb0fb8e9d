//! Reads git repositories, and writes patches and branches. No other crate uses git2.

mod error;
mod ids;
pub mod mercurial;
mod open;
pub mod patch;
mod pick;
mod prefetch;
mod refs;
mod repo;
mod tree_diff;
mod walk;
mod write;

pub use error::{Error, Result};
pub use ids::{BlobId, TreeId};
pub use pick::{PatchId, merge_text};
pub use prefetch::Prefetcher;
pub use repo::{CommitDetails, Repo};
pub use tree_diff::{FileDiff, TreeDiff};
pub use write::is_valid_branch_name;
