//! Finds out from the source files why a test is missing from a report: it was deleted, or a list changed.

use std::collections::HashSet;
use std::sync::LazyLock;

use portbot_git::{BlobId, Repo};
use portbot_model::Sha;
use portbot_model::config::ListConfig;
use portbot_results::lists::ListFinder;
use regex::bytes::Regex;

use super::error::ListsError;

/// A larger file is assumed to be data, and is not searched for test definitions.
const MAX_SOURCE_BYTES: usize = 4 << 20;

/// How the tests and their lists differ between two commits.
#[derive(Debug, Default)]
pub struct TestChanges {
    pub changes_lists: bool,
    /// The names of deleted files, with and without their extensions.
    deleted_files: HashSet<String>,
    /// Names like `Add` in `TEST(Add)`, or `test_add` in `void test_add()`, that were removed from the changed test
    /// files.
    dropped_names: HashSet<Vec<u8>>,
}

fn names_of(path: &str) -> [&str; 2] {
    let name = last_part(path);
    [name, name.split('.').next().unwrap_or(name)]
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

impl TestChanges {
    pub fn between(repo: &Repo, configs: &[ListConfig], before: Sha, after: Sha) -> Result<Self, ListsError> {
        static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\w+[()]").expect("a valid pattern"));

        let finder = ListFinder::new(configs)?;
        let mut changes = Self::default();
        let mut kept = HashSet::new();
        let names_in = |blob: Option<BlobId>| {
            let source = blob.filter(|blob| repo.blob_size(*blob) <= Some(MAX_SOURCE_BYTES));
            let source = source.and_then(|blob| repo.read_blob(blob)).unwrap_or_default();
            Vec::from_iter(NAME.find_iter(&source).map(|name| name.as_bytes()[..name.len() - 1].to_vec()))
        };
        for file in repo.diff_trees(&[repo.commit(before)?.tree], repo.commit(after)?.tree, &|_| true).files {
            if finder.config_of(&file.path).is_some() {
                changes.changes_lists = true;
            } else if file.path.to_lowercase().contains("test") {
                changes.dropped_names.extend(names_in(file.old[0]));
                kept.extend(names_in(file.new));
            }
            if file.new.is_none() {
                changes.deleted_files.extend(names_of(&file.path).map(str::to_owned));
            }
        }
        changes.dropped_names.retain(|name| !kept.contains(name));
        Ok(changes)
    }

    /// Whether the test's file or its definition was deleted.
    pub fn deletes(&self, test: &str) -> bool {
        let name = last_part(test);
        let own = name.rsplit(['.', ':']).next().unwrap_or(name);
        self.deleted_files.contains(name) || self.dropped_names.contains(own.as_bytes())
    }

    /// Whether a file of the test's name was deleted, but another of that name is still among `files`.
    pub fn leaves_namesake(&self, test: &str, files: &[String]) -> bool {
        let is_named = |path: &&String| names_of(path).contains(&last_part(test));
        files.iter().filter(is_named).any(|path| self.deleted_files.contains(last_part(path)))
    }

    /// Whether some files were deleted, but the test's own file is still among `files`.
    pub fn deletes_only_others(&self, test: &str, files: &[String]) -> bool {
        !self.deleted_files.is_empty() && files.iter().any(|path| names_of(path).contains(&last_part(test)))
    }
}
