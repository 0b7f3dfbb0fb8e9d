//! The lists of disabled tests in a repository: reading them at a commit, dating their rules, and editing them.

mod history;
mod patch;
mod test_changes;

use std::sync::Arc;

use git2::Oid;
use portbot_model::Sha;
use portbot_model::config::ListConfig;
use portbot_results::lists::{EditError, List, ListError, ListFinder};

pub use self::history::{DatedRule, ListHistory, RuleCount};
pub use self::patch::{ListRequest, list_patch};
pub use self::test_changes::TestChanges;
use crate::{CommitDetails, Error, Repo};

#[derive(Debug, thiserror::Error)]
pub enum ListsError {
    #[error(transparent)]
    Repo(#[from] Error),
    #[error("in `[[lists]]`: {0}")]
    Glob(#[from] globset::Error),
    #[error(transparent)]
    Unreadable(#[from] ListError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error("no list is about `{test}`; give its name as `portbot disabled` prints it, or choose among: {}", .lists.join(", "))]
    NoList { test: String, lists: Vec<String> },
    #[error("`{test}` could go into several lists; choose among: {}", .lists.join(", "))]
    SeveralLists { test: String, lists: Vec<String> },
    #[error("no file at {} matches `[[lists]]`; check its `files`", .0.short())]
    NoneFound(Sha),
}

/// A list's path, its table, and its content unless it is gone.
type ChangedList<'a> = (String, &'a ListConfig, Option<Oid>);

fn changed_lists<'a>(
    repo: &Repo,
    finder: &'a ListFinder,
    known: Option<Oid>,
    commit: &CommitDetails,
) -> Result<Vec<ChangedList<'a>>, Error> {
    let changes = repo.compare(known.as_slice(), commit.tree, &|folder| finder.may_hold(folder));
    if changes.is_partial {
        return Err(Error::MissingContent { commit: commit.sha, path: "a folder".to_owned() });
    }
    Ok(changes
        .files
        .into_iter()
        .filter_map(|file| finder.config_of(&file.path).map(|config| (file.path, config, file.new)))
        .collect())
}

/// A list as a commit has it.
struct ListFile {
    list: List,
    config: ListConfig,
    bytes: Arc<[u8]>,
}

fn list_files(repo: &Repo, configs: &[ListConfig], commit: Sha) -> Result<Vec<ListFile>, ListsError> {
    let finder = ListFinder::new(configs)?;
    let files = changed_lists(repo, &finder, None, &repo.commit(commit)?)?.into_iter().map(|(path, config, blob)| {
        let bytes =
            blob.and_then(|blob| repo.object(blob)).ok_or(Error::MissingContent { commit, path: path.clone() })?;
        Ok(ListFile { list: List::parse(&path, config, &bytes)?, config: config.clone(), bytes })
    });
    files.collect()
}

/// Every list at a commit.
pub fn read_lists(repo: &Repo, configs: &[ListConfig], commit: Sha) -> Result<Vec<List>, ListsError> {
    Ok(list_files(repo, configs, commit)?.into_iter().map(|file| file.list).collect())
}
