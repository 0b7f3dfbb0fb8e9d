//! Finds and parses the lists at one commit.

use std::sync::Arc;

use portbot_git::{BlobId, CommitDetails, Error, Repo, TreeId};
use portbot_model::Sha;
use portbot_model::config::ListConfig;
use portbot_results::lists::{List, ListFinder};

use super::error::ListsError;

/// A list's path, its `[[lists]]` table, and its content (`None` if it was deleted).
type ChangedList<'a> = (String, &'a ListConfig, Option<BlobId>);

pub(super) fn changed_lists<'a>(
    repo: &Repo,
    finder: &'a ListFinder,
    known: Option<TreeId>,
    commit: &CommitDetails,
) -> Result<Vec<ChangedList<'a>>, Error> {
    let files = repo.diff_commit(known.as_slice(), commit, &|folder| finder.may_hold(folder))?;
    Ok(files
        .into_iter()
        .filter_map(|file| finder.config_of(&file.path).map(|config| (file.path, config, file.new)))
        .collect())
}

/// A parsed list, with the bytes that it was parsed from.
pub(super) struct ListFile {
    pub list: List,
    pub config: ListConfig,
    pub bytes: Arc<[u8]>,
}

pub(super) fn list_files(repo: &Repo, configs: &[ListConfig], commit: Sha) -> Result<Vec<ListFile>, ListsError> {
    let finder = ListFinder::new(configs)?;
    let files = changed_lists(repo, &finder, None, &repo.commit(commit)?)?.into_iter().map(|(path, config, blob)| {
        let bytes =
            blob.and_then(|blob| repo.read_blob(blob)).ok_or(Error::MissingContent { commit, path: path.clone() })?;
        Ok(ListFile { list: List::parse(&path, config, &bytes)?, config: config.clone(), bytes })
    });
    files.collect()
}

/// Reads every list of disabled tests at `commit`.
pub fn read_lists(repo: &Repo, configs: &[ListConfig], commit: Sha) -> Result<Vec<List>, ListsError> {
    Ok(list_files(repo, configs, commit)?.into_iter().map(|file| file.list).collect())
}
