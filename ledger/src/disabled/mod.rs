//! The lists of disabled tests in a repository: reading them at a commit, dating their rules, and editing them.

mod error;
mod history;
mod patch;
mod read;
mod test_changes;
mod test_sources;

pub use error::ListsError;
pub use history::{DatedRule, ListHistory, RuleCount};
pub use patch::{ListRequest, list_patch};
pub use read::read_lists;
pub use test_changes::TestChanges;
pub use test_sources::tests_in_tree;
