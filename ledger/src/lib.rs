//! Reads a git history into a ledger of owed ports, and drafts them.

mod code;
pub mod draft;
mod entry;
mod error;
mod fold;
mod history;
mod layout;
mod ledger;
mod lists;
mod message;
mod repo;
mod shards;
mod survey;
mod walk;

pub use entry::{Confidence, Entry, OwedFile, Problem, ProblemKind, Step};
pub use error::Error;
pub use history::{Commit, LookupError};
pub use layout::{Layout, glob_set};
pub use ledger::{Ledger, Tips};
pub use lists::{DatedRule, ListHistory, ListRequest, ListsError, RuleCount, TestChanges, list_patch, read_lists};
pub use repo::{CommitDetails, Repo, use_little_memory};
pub use survey::{Backend, survey};
